/* The unit of speed: an event loop that does nothing but keep 150 timers in a binary heap, each
 * rearming itself through an indirect call. Prints events per second. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { TIMERS = 150, EVENTS = 12000000, NAME_BITS = 8 };

static uint32_t noise[TIMERS];

static uint64_t rearm(uint64_t timer)
{
    uint32_t *state = &noise[timer % (1 << NAME_BITS)];
    *state = *state * 1664525U + 1013904223U;
    return timer + ((uint64_t)(*state / (1 << 24) + 1) << NAME_BITS);
}

int main(void)
{
    uint64_t (*volatile callback)(uint64_t) = rearm;
    /* One-based, so that the children of n are 2n and 2n + 1; the last entry never fires. */
    uint64_t timers[TIMERS + 2];
    for (uint32_t i = 0; i < TIMERS; i++) {
        noise[i] = 1 + i * 2654435761U;
        timers[i + 1] = i;
    }
    timers[TIMERS + 1] = UINT64_MAX;

    clock_t start = clock();
    for (int event = 0; event < EVENTS; event++) {
        uint64_t rearmed = callback(timers[1]);
        unsigned hole = 1;
        for (unsigned next = 2; next <= TIMERS; hole = next, next *= 2) {
            next += timers[next + 1] < timers[next];
            if (rearmed <= timers[next])
                break;
            timers[hole] = timers[next];
        }
        timers[hole] = rearmed;
    }
    printf("%.0f\n", EVENTS * (double)CLOCKS_PER_SEC / (double)(clock() - start));
    return timers[1] == 0;
}
