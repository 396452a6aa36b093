/* With first-in, first-out replacement a line is present exactly while its stamp is among the last
 * `capacity` given. So a line needs only its stamp, a hit changes nothing, and a burst that was
 * read or written before still hits as long as its oldest stamp does. */
#include "models/l2.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_BITS = 9,
    PAGE_LINES = 1 << PAGE_BITS,
    LONG_STRETCH_LINES = 6,
    RUNS_FETCHED_AHEAD = 12,
    LINES_WORTH_REMEMBERING = 8,
    FEWEST_REMEMBERED = 256,
    MOST_REMEMBERED = 1 << 14,
    FIRST_SWEEP_PAGES = 1024
};

typedef struct {
    uint64_t newest;
    uint64_t stamp[PAGE_LINES]; /* 0 if never present */
} stamp_page;

typedef struct {
    _Alignas(64) pto_burst burst; /* an entry is one line of the host's cache */
    uint64_t oldest, newest, lines;
    bool written; /* so all its lines are dirty */
} remembered_burst;

struct pto_l2 {
    int line_shift;
    uint64_t capacity; /* in lines */
    uint64_t stamp;
    uint64_t slot;                 /* stamp % capacity */
    PTO_ARRAY(stamp_page *) pages; /* by line number */
    size_t live_pages, sweep_at_pages;
    int64_t
        *dirty; /* by slot: 1 + the number of the line there, if it is dirty; made on first use */
    remembered_burst *remembered; /* a hash table of pairs, which grows while it forgets much */
    size_t remembered_count, forgotten_count;
};

static uint64_t capacity_lines(const pto_chip *chip)
{
    return (uint64_t)(chip->l2.size_mib * 0x1p20) / (uint64_t)chip->l2.line_bytes;
}

static pto_l2 *create(int line_shift, uint64_t capacity)
{
    pto_l2 *l2 = malloc(sizeof *l2);
    if (l2)
        *l2 = (pto_l2){line_shift, capacity, .sweep_at_pages = FIRST_SWEEP_PAGES};
    return l2;
}

pto_l2 *pto_l2_create(const pto_chip *chip)
{
    return create(__builtin_ctzll((uint64_t)chip->l2.line_bytes), capacity_lines(chip));
}

bool pto_l2_fits(const pto_l2 *l2, const pto_chip *chip)
{
    return l2->capacity == capacity_lines(chip) &&
           INT64_C(1) << l2->line_shift == chip->l2.line_bytes;
}

void pto_l2_destroy(pto_l2 *l2)
{
    if (!l2)
        return;
    for (size_t i = 0; i < l2->pages.count; i++)
        free(l2->pages.items[i]);
    free(l2->pages.items);
    free(l2->dirty);
    free(l2->remembered);
    free(l2);
}

uint64_t pto_l2_stamp(const pto_l2 *l2)
{
    return l2->stamp;
}

static bool is_present(const pto_l2 *l2, uint64_t stamp)
{
    return stamp && l2->stamp - stamp < l2->capacity;
}

static uint64_t slot_before(uint64_t slot, uint64_t age, uint64_t capacity)
{
    return slot >= age ? slot - age : slot + capacity - age;
}

static uint64_t slot_of(const pto_l2 *l2, uint64_t stamp)
{
    return slot_before(l2->slot, l2->stamp - stamp, l2->capacity);
}

/* Frees pages with no line left, so that memory follows the L2's size and not the run's length. */
static void sweep(pto_l2 *l2)
{
    for (size_t i = 0; i < l2->pages.count; i++) {
        if (l2->pages.items[i] && !is_present(l2, l2->pages.items[i]->newest)) {
            free(l2->pages.items[i]);
            l2->pages.items[i] = NULL;
            l2->live_pages--;
        }
    }
    l2->sweep_at_pages =
        PTO_MAX(l2->live_pages + l2->live_pages / 4, l2->pages.count / 64) + FIRST_SWEEP_PAGES / 4;
}

static stamp_page *add_page(pto_l2 *l2, size_t index)
{
    if (l2->live_pages >= l2->sweep_at_pages)
        sweep(l2);
    if (!PTO_RESERVE(l2->pages, index + 1))
        return NULL;
    while (l2->pages.count <= index)
        l2->pages.items[l2->pages.count++] = NULL;
    l2->live_pages++;
    return l2->pages.items[index] = calloc(1, sizeof(stamp_page));
}

typedef struct {
    pto_l2_outcome outcome;
    uint64_t oldest;
    pto_l2_line_fn *on_line;
    void *context;
} visit_state;

/* Brings in a stretch at once if none of its lines is there and the slots do not wrap round. */
PTO_INLINE bool miss_all(pto_l2 *l2, stamp_page *page, int64_t line, uint64_t count, bool writes,
                         visit_state *visit)
{
    uint64_t *stamps = &page->stamp[(uint64_t)line % PAGE_LINES], first = l2->stamp + 1,
             absent_up_to = PTO_MAX(l2->stamp, l2->capacity) - l2->capacity, borrows = 0;
    if (stamps[0] > absent_up_to || l2->slot + count >= l2->capacity)
        return false;
#pragma GCC unroll 4
    for (uint64_t i = 1; i < count; i++)
        borrows |= absent_up_to - stamps[i];
    if (borrows >> 63)
        return false;
#pragma GCC unroll 4
    for (uint64_t i = 0; i < count; i++)
        stamps[i] = first + i;
    if (l2->dirty) {
        int64_t *dirty = &l2->dirty[l2->slot + 1];
        for (uint64_t i = 0; first > l2->capacity && i < count; i++)
            visit->outcome.written_back_lines += dirty[i] != 0;
#pragma GCC unroll 4
        for (uint64_t i = 0; i < count; i++)
            dirty[i] = writes ? line + 1 + (int64_t)i : 0;
    }
    l2->slot += count;
    visit->outcome.miss_lines += count;
    visit->outcome.newest = page->newest = l2->stamp += count;
    visit->oldest = PTO_MIN(visit->oldest, first);
    return true;
}

/* The lines from `line` to before `end`, which lie in one page. */
PTO_INLINE bool touch_stretch(pto_l2 *l2, int64_t line, int64_t end, pto_l2_access_kind kind,
                              visit_state *visit)
{
    bool writes = kind == PTO_L2_WRITE || kind == PTO_L2_WRITE_BYPASS,
         bypasses = kind == PTO_L2_READ_BYPASS || kind == PTO_L2_WRITE_BYPASS;
    size_t index = (size_t)line >> PAGE_BITS;
    stamp_page *page = index < l2->pages.count ? l2->pages.items[index] : NULL;
    if (PTO_UNLIKELY(!page && !bypasses && !(page = add_page(l2, index))))
        return false;
    if (end - line >= LONG_STRETCH_LINES && !bypasses && !visit->on_line &&
        miss_all(l2, page, line, (uint64_t)(end - line), writes, visit))
        return true;
    const uint64_t capacity = l2->capacity;
    uint64_t last_stamp = l2->stamp, slot = l2->slot;
    int64_t *dirty = l2->dirty;
    for (; line < end; line++) {
        uint64_t stamp = page ? page->stamp[(uint64_t)line % PAGE_LINES] : 0;
        if (stamp && last_stamp - stamp < capacity) {
            visit->outcome.hit_lines++;
            if (writes)
                dirty[slot_before(slot, last_stamp - stamp, capacity)] = line + 1;
        } else {
            visit->outcome.miss_lines++;
            if (visit->on_line && kind != PTO_L2_WRITE)
                visit->on_line(visit->context, line << l2->line_shift, writes);
            if (bypasses)
                continue;
            stamp = page->newest = page->stamp[(uint64_t)line % PAGE_LINES] = ++last_stamp;
            slot = slot + 1 == capacity ? 0 : slot + 1;
            if (visit->on_line)
                l2->stamp = last_stamp;
            if (dirty && stamp > capacity && dirty[slot]) {
                visit->outcome.written_back_lines++;
                if (visit->on_line)
                    visit->on_line(visit->context, (dirty[slot] - 1) << l2->line_shift, true);
            }
            if (dirty)
                dirty[slot] = writes ? line + 1 : 0;
        }
        visit->oldest = PTO_MIN(visit->oldest, stamp);
        visit->outcome.newest = PTO_MAX(visit->outcome.newest, stamp);
    }
    l2->stamp = last_stamp;
    l2->slot = slot;
    return true;
}

PTO_INLINE bool touch_runs(pto_l2 *l2, pto_burst burst, pto_l2_access_kind kind, visit_state *visit)
{
    int shift = l2->line_shift;
    for (; burst.count > 0; burst.count--, burst.address += burst.stride_bytes) {
        /* Each run's stamps are a miss in the host's own cache. */
        uint64_t ahead =
            (uint64_t)(burst.address + RUNS_FETCHED_AHEAD * burst.stride_bytes) >> shift;
        if (ahead >> PAGE_BITS < l2->pages.count && l2->pages.items[ahead >> PAGE_BITS])
            __builtin_prefetch(&l2->pages.items[ahead >> PAGE_BITS]->stamp[ahead % PAGE_LINES]);
        int64_t end = ((burst.address + burst.run_bytes - 1) >> shift) + 1;
        for (int64_t line = burst.address >> shift, next; line < end; line = next) {
            next = PTO_MIN((line | (PAGE_LINES - 1)) + 1, end);
            if (!touch_stretch(l2, line, next, kind, visit))
                return false;
        }
    }
    return true;
}

/* Plain reads and writes get loops of their own, in which nobody is told of lines. */
static bool touch_lines(pto_l2 *l2, const pto_burst *burst, pto_l2_access_kind kind,
                        visit_state *visit)
{
    if (visit->on_line || kind == PTO_L2_READ_BYPASS || kind == PTO_L2_WRITE_BYPASS)
        return touch_runs(l2, *burst, kind, visit);
    visit_state own = {.oldest = UINT64_MAX};
    bool done = kind == PTO_L2_READ ? touch_runs(l2, *burst, PTO_L2_READ, &own)
                                    : touch_runs(l2, *burst, PTO_L2_WRITE, &own);
    *visit = own;
    return done;
}

static remembered_burst *pair_for(const pto_l2 *l2, int64_t address)
{
    return &l2->remembered[pto_mix64((uint64_t)address) & (l2->remembered_count - 2)];
}

void pto_l2_expect(const pto_l2 *l2, int64_t address)
{
    for (int i = 0; l2->remembered && i < 2; i++)
        __builtin_prefetch(pair_for(l2, address) + i);
}

/* The burst's own entry, or else the one of its pair that is closer to being of no use. */
static remembered_burst *entry_for(const pto_l2 *l2, const pto_burst *burst)
{
    remembered_burst *pair = pair_for(l2, burst->address);
    for (int i = 0; i < 2; i++)
        if (memcmp(&pair[i].burst, burst, sizeof *burst) == 0)
            return &pair[i];
    return &pair[pair[1].oldest < pair[0].oldest];
}

static bool remember_more(pto_l2 *l2)
{
    remembered_burst *old = l2->remembered;
    size_t old_count = l2->remembered_count, count = old ? 4 * old_count : FEWEST_REMEMBERED;
    remembered_burst *larger = aligned_alloc(_Alignof(remembered_burst), count * sizeof *larger);
    if (!larger)
        return false;
    l2->remembered = memset(larger, 0, count * sizeof *larger);
    l2->remembered_count = count;
    l2->forgotten_count = 0;
    for (size_t i = 0; old && i < old_count; i++)
        if (is_present(l2, old[i].oldest))
            *entry_for(l2, &old[i].burst) = old[i];
    free(old);
    return true;
}

static bool touch_burst(pto_l2 *l2, const pto_burst *burst, pto_l2_access_kind kind,
                        visit_state *visit)
{
    bool strided = burst->count >= LINES_WORTH_REMEMBERING, writes = kind == PTO_L2_WRITE;
    if ((kind != PTO_L2_READ && !writes) ||
        (!strided && burst->count * burst->run_bytes >> l2->line_shift < LINES_WORTH_REMEMBERING))
        return touch_lines(l2, burst, kind, visit);
    if (l2->forgotten_count >= l2->remembered_count / 8 && l2->remembered_count < MOST_REMEMBERED &&
        !remember_more(l2))
        return false;
    remembered_burst *known = entry_for(l2, burst);
    bool in_use = is_present(l2, known->oldest),
         same = memcmp(&known->burst, burst, sizeof *burst) == 0;
    if (in_use && same && (known->written || !writes)) {
        visit->outcome = (pto_l2_outcome){.hit_lines = known->lines, .newest = known->newest};
        return true;
    }
    if (!touch_lines(l2, burst, kind, visit))
        return false;
    /* Most other bursts that miss are of a stream, and never come again. */
    if (visit->outcome.hit_lines || (strided && !writes)) {
        l2->forgotten_count += in_use && !same;
        *known = (remembered_burst){*burst, visit->oldest, visit->outcome.newest,
                                    visit->outcome.hit_lines + visit->outcome.miss_lines, writes};
    }
    return true;
}

/* A slot is set as its line comes in, so only those in use need clearing. */
static bool track_dirt(pto_l2 *l2)
{
    if (!(l2->dirty = malloc(l2->capacity * sizeof *l2->dirty)))
        return false;
    memset(l2->dirty, 0, PTO_MIN(l2->stamp + 1, l2->capacity) * sizeof *l2->dirty);
    return true;
}

bool pto_l2_access(pto_l2 *l2, const pto_burst *burst, pto_l2_access_kind kind,
                   pto_l2_outcome *outcome, pto_l2_line_fn *on_line, void *context)
{
    visit_state visit = {.oldest = UINT64_MAX, .on_line = on_line, .context = context};
    if ((kind == PTO_L2_WRITE || kind == PTO_L2_WRITE_BYPASS) && !l2->dirty && !track_dirt(l2))
        return false;
    uint64_t full_at = PTO_MAX(l2->stamp, l2->capacity);
    bool done = touch_burst(l2, burst, kind, &visit);
    *outcome = visit.outcome;
    outcome->replaced_lines = PTO_MAX(l2->stamp, full_at) - full_at;
    return done;
}

bool pto_l2_contents(const pto_l2 *l2,
                     void (*visit)(void *context, int64_t address, int64_t bytes, bool dirty),
                     void *context)
{
    uint64_t count = PTO_MIN(l2->stamp, l2->capacity), first = l2->stamp - count + 1;
    int64_t *lines = calloc(count + 1, sizeof *lines);
    if (!lines)
        return false;
    for (size_t index = 0; index < l2->pages.count; index++)
        for (size_t i = 0; l2->pages.items[index] && i < PAGE_LINES; i++)
            if (is_present(l2, l2->pages.items[index]->stamp[i]))
                lines[l2->pages.items[index]->stamp[i] - first] = (int64_t)(index * PAGE_LINES + i);
    for (uint64_t at = 0, length; at < count; at += length) {
        bool dirty = l2->dirty && l2->dirty[slot_of(l2, first + at)];
        for (length = 1; at + length < count && lines[at + length] == lines[at] + (int64_t)length &&
                         dirty == (l2->dirty && l2->dirty[slot_of(l2, first + at + length)]);)
            length++;
        visit(context, lines[at] << l2->line_shift, (int64_t)length << l2->line_shift, dirty);
    }
    free(lines);
    return true;
}

typedef struct {
    pto_l2 *copy;
    bool failed;
} cloning;

static void copy_run(void *context, int64_t address, int64_t bytes, bool dirty)
{
    cloning *clone = context;
    pto_l2_outcome unused;
    clone->failed |= !pto_l2_access(clone->copy, &(pto_burst){address, bytes, 1, 0},
                                    dirty ? PTO_L2_WRITE : PTO_L2_READ, &unused, NULL, NULL);
}

pto_l2 *pto_l2_clone(const pto_l2 *l2)
{
    cloning clone = {create(l2->line_shift, l2->capacity), false};
    if (clone.copy && pto_l2_contents(l2, copy_run, &clone) && !clone.failed)
        return clone.copy;
    pto_l2_destroy(clone.copy);
    return NULL;
}
