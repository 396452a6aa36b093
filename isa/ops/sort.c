/* Sorting and merging records. */
#include "isa/ops/forms.h"

enum { MAX_LISTS = 4 };

typedef struct {
    uint32_t score, index;
} record;

typedef struct {
    const record *next, *end;
} sorted_list;

static int32_t cols_per_record(const pto_tile *tile)
{
    return PTO_RECORD_BYTES * 8 / pto_dtype_bits(tile->dtype);
}

static int32_t records_in_row(const pto_tile *tile)
{
    return tile->valid_cols / cols_per_record(tile);
}

static pto_status review_sort32(pto_review *review)
{
    const pto_tile *tile = review->instr->tile;
    review->rect[0].cols *= cols_per_record(&tile[0]);
    if (tile[2].valid_rows == 1)
        review->rect[2].rows = PTO_MIN(review->rect[2].rows, 1);
    return PTO_OK;
}

static pto_status review_whole_records(const pto_review *review)
{
    const pto_instr *instr = review->instr;
    for (int i = 0; i < instr->tile_count; i++)
        if (instr->tile[i].valid_cols % cols_per_record(&instr->tile[i]))
            return pto_fault(review->error, PTO_KIND_SHAPE,
                             "operand %s has %d valid columns, but a record takes %d",
                             pto_form_of(instr)->operand[i].name, instr->tile[i].valid_cols,
                             cols_per_record(&instr->tile[i]));
    return PTO_OK;
}

static pto_status review_list_length(const pto_review *review, int32_t records, int32_t least)
{
    if (records < least || records > PTO_MAX_MERGE_RECORDS)
        return pto_fault(review->error, PTO_KIND_FIELD,
                         "a list has %d records; the field holds %d to %d", records, least,
                         PTO_MAX_MERGE_RECORDS);
    return PTO_OK;
}

static pto_status review_merge(pto_review *review)
{
    const pto_instr *instr = review->instr;
    PTO_TRY(review_whole_records(review));
    int32_t cols = 0;
    for (int i = 1; i < instr->tile_count; i++) {
        PTO_TRY(review_list_length(review, records_in_row(&instr->tile[i]), 0));
        cols += review->rect[i].cols = instr->tile[i].valid_cols;
    }
    review->rect[0].cols = PTO_MIN(review->rect[0].cols, cols);
    return PTO_OK;
}

static pto_status review_merge_runs(pto_review *review)
{
    PTO_TRY(review_whole_records(review));
    return review_list_length(review, review->instr->col, 1);
}

#define D VECTOR("d", WRITE, LEAD)
#define SOURCE(name) VECTOR(name, READ, LEAD)

const pto_form pto_form_sort32 = {
    ON_VECTOR(3, 4, SORT), .lead = 1, .review = review_sort32,
    .operand = {D, SOURCE("a"), TYPED("index", READ, LEAD, WORD_DTYPES), SCRATCH}};
const pto_form pto_form_merge = {
    ON_VECTOR(3, 1 + MAX_LISTS, SORT), .review = review_merge,
    .operand = {D, SOURCE("a"), SOURCE("b"), SOURCE("c"), SOURCE("e")}};
const pto_form pto_form_merge_runs = {ON_VECTOR(2, 2, SORT), .lead = 1, .fields = PTO_HAS(COL),
                                      .review = review_merge_runs, .operand = {D, SOURCE("a")}};

/* An integer that orders as the score does, with both zeros equal and every NaN on top. */
PTO_INLINE int32_t rank_of(uint32_t score, bool is_half)
{
    uint32_t bits = is_half ? score << 16 : score;
    int32_t size = (int32_t)(bits & INT32_MAX), infinity = is_half ? 0x7c000000 : 0x7f800000;
    return size > infinity ? INT32_MAX : bits >> 31 ? -size : size;
}

/* Each record's place is the count of those that go before it, which needs no branches. */
static void sort_run(record *to, const uint8_t *scores, const uint32_t *index, int count,
                     bool is_half)
{
    uint32_t score[PTO_SORT_RUN];
    int32_t rank[PTO_SORT_RUN];
    for (int i = 0; i < PTO_SORT_RUN; i++) {
        score[i] = i >= count ? 0
                   : is_half  ? ((const uint16_t *)scores)[i]
                              : ((const uint32_t *)scores)[i];
        rank[i] = i < count ? rank_of(score[i], is_half) : INT32_MIN;
    }
    for (int i = 0; i < count; i++) {
        int place = 0;
        for (int j = 0; j < PTO_SORT_RUN; j++)
            place += rank[j] > rank[i] - (j < i);
        to[place] = (record){score[i], index[i]};
    }
}

pto_status pto_run_sort32(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[1];
    bool shares_index = exec->instr->tile[2].valid_rows == 1;
    for (int64_t row = 0; row < a->valid_rows; row++)
        for (int64_t col = 0; col < a->valid_cols; col += PTO_SORT_RUN)
            sort_run((record *)pto_exec_at(exec, 0, row, 0) + col, pto_exec_at(exec, 1, row, col),
                     (const uint32_t *)pto_exec_at(exec, 2, shares_index ? 0 : row, col),
                     (int)PTO_MIN(a->valid_cols - col, PTO_SORT_RUN), a->dtype == PTO_FP16);
    return PTO_OK;
}

PTO_INLINE int32_t head_rank(const sorted_list *list, bool is_half)
{
    return list->next < list->end ? rank_of(list->next->score, is_half) : INT32_MIN;
}

/* Stops after `count` records, or when the lists run out. */
static void merge(record *to, int64_t count, sorted_list lists[MAX_LISTS], bool is_half)
{
    int32_t rank[MAX_LISTS];
    for (int i = 0; i < MAX_LISTS; i++)
        rank[i] = head_rank(&lists[i], is_half);
    for (int64_t done = 0; done < count; done++) {
        int left = rank[1] > rank[0], right = 2 + (rank[3] > rank[2]);
        int best = rank[right] > rank[left] ? right : left;
        if (rank[best] == INT32_MIN)
            return;
        to[done] = *lists[best].next++;
        rank[best] = head_rank(&lists[best], is_half);
    }
}

pto_status pto_run_merge_lists(const pto_exec *exec)
{
    const pto_tile *tile = exec->instr->tile;
    for (int64_t row = 0; row < tile[0].valid_rows; row++) {
        sorted_list lists[MAX_LISTS] = {0};
        for (int i = 1; i < exec->instr->tile_count; i++) {
            const record *first = (const record *)pto_exec_at(exec, i, row, 0);
            lists[i - 1] = (sorted_list){first, first + records_in_row(&tile[i])};
        }
        merge((record *)pto_exec_at(exec, 0, row, 0), records_in_row(&tile[0]), lists,
              tile[0].dtype == PTO_FP16);
    }
    return PTO_OK;
}

pto_status pto_run_merge_runs(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[1];
    int64_t run = exec->instr->col, count = records_in_row(a);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        const record *from = (const record *)pto_exec_at(exec, 1, row, 0);
        for (int64_t first = 0; first < count; first += MAX_LISTS * run) {
            sorted_list lists[MAX_LISTS];
            for (int i = 0; i < MAX_LISTS; i++)
                lists[i] = (sorted_list){from + PTO_MIN(first + i * run, count),
                                         from + PTO_MIN(first + (i + 1) * run, count)};
            merge((record *)pto_exec_at(exec, 0, row, 0) + first, MAX_LISTS * run, lists,
                  a->dtype == PTO_FP16);
        }
    }
    return PTO_OK;
}
