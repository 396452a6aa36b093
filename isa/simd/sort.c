/* Sorting and merging records, without branches that depend on them. */
#include "isa/simd/target.h"

enum { BELOW_ALL_RANKS = INT32_MIN + 1 };

/* An integer that orders as the score does, with both zeros equal and every NaN on top. */
PTO_INLINE int32_t rank_of(uint32_t score, bool is_half)
{
    uint32_t bits = score << (is_half ? 16 : 0);
    int32_t size = (int32_t)(bits & INT32_MAX), infinity = is_half ? 0x7c000000 : 0x7f800000;
    return size > infinity ? INT32_MAX : bits >> 31 ? -size : size;
}

/* Each record's place is the count of those that go before it. */
void ON_PATH(sort_run)(pto_sort_record *to, const void *scores, const uint32_t *index, int count,
                       bool is_half)
{
    enum { VECTORS = PTO_SORT_RUN / VECTOR_LANES };
    uint32_t score[PTO_SORT_RUN];
    if (is_half) {
        EACH_LANE(i, count) score[i] = ((const uint16_t *)scores)[i];
    } else {
        EACH_LANE(i, count) score[i] = ((const uint32_t *)scores)[i];
    }
    int32_t rank[PTO_SORT_RUN], number[PTO_SORT_RUN];
    EACH_LANE(i, PTO_SORT_RUN)
    {
        rank[i] = BELOW_ALL_RANKS;
        number[i] = (int32_t)i;
    }
    EACH_LANE(i, count) rank[i] = rank_of(score[i], is_half);
    mask_vector place[VECTORS] = {0};
    _Pragma("GCC unroll 32") for (int i = 0; i < PTO_SORT_RUN; i++)
    {
        UNROLLED
        for (int v = 0; v < VECTORS; v++)
            place[v] -= rank[i] > ((mask_vector *)rank)[v] + (i < ((mask_vector *)number)[v]);
    }
    for (int i = 0; i < count; i++)
        to[((int32_t *)place)[i]] = (pto_sort_record){score[i], index[i]};
}

/* A key is a rank above the complement of its own slot, so that earlier records win ties and the
 * winner names the key that follows it. */
void ON_PATH(merge)(pto_sort_record *to, int64_t count, const pto_sort_list *lists, bool is_half,
                    void *spare)
{
    int64_t *keys = spare, head[PTO_MERGE_LISTS], slots = 0;
    const pto_sort_record *base[PTO_MERGE_LISTS];
    for (int list = 0; list < PTO_MERGE_LISTS; list++) {
        int64_t length = PTO_MIN(lists[list].count, count), *key = keys + slots;
        const uint64_t *records = (const uint64_t *)lists[list].first;
        EACH_LANE(i, length)
        key[i] = rank_of((uint32_t)records[i], is_half) * (INT64_C(1) << 32) +
                 (uint32_t)~((slots + i) * PTO_MERGE_LISTS + list);
        key[length] = INT64_MIN;
        head[list] = key[0];
        base[list] = lists[list].first;
        slots += length + 1;
    }
    count = PTO_MIN(count, slots - PTO_MERGE_LISTS);
    uint32_t first_slot[PTO_MERGE_LISTS];
    for (int list = 0; list < PTO_MERGE_LISTS; list++)
        first_slot[list] = ~(uint32_t)head[list] / PTO_MERGE_LISTS;
    /* The heads, largest first. */
    int64_t a = INT64_MIN, b = a, c = a, d = a;
    for (int64_t done = -PTO_MERGE_LISTS; done < count; done++) {
        int64_t next;
        if (done < 0) {
            next = head[done + PTO_MERGE_LISTS];
        } else {
            uint32_t slot = ~(uint32_t)a / PTO_MERGE_LISTS, list = ~(uint32_t)a % PTO_MERGE_LISTS;
            to[done] = base[list][slot - first_slot[list]];
            next = keys[slot + 1];
            a = b, b = c, c = d;
        }
        d = PTO_MIN(c, next), next = PTO_MAX(c, next);
        c = PTO_MIN(b, next), next = PTO_MAX(b, next);
        b = PTO_MIN(a, next), a = PTO_MAX(a, next);
    }
}
