/* Sorting and merging records. */
#include "isa/ops/forms.h"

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
    ON_VECTOR(3, 1 + PTO_MERGE_LISTS, SORT), .review = review_merge,
    .operand = {D, SOURCE("a"), SOURCE("b"), SOURCE("c"), SOURCE("e")}};
const pto_form pto_form_merge_runs = {ON_VECTOR(2, 2, SORT), .lead = 1, .fields = PTO_HAS(COL),
                                      .review = review_merge_runs, .operand = {D, SOURCE("a")}};

static pto_sort_record *row_of_records(const pto_exec *exec, int tile, int64_t row)
{
    return (pto_sort_record *)pto_exec_at(exec, tile, row, 0);
}

pto_status pto_run_sort32(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[1];
    bool shares_index = exec->instr->tile[2].valid_rows == 1;
    for (int64_t row = 0; row < a->valid_rows; row++)
        for (int64_t col = 0; col < a->valid_cols; col += PTO_SORT_RUN)
            exec->simd->sort_run(
                row_of_records(exec, 0, row) + col, pto_exec_at(exec, 1, row, col),
                (const uint32_t *)pto_exec_at(exec, 2, shares_index ? 0 : row, col),
                (int)PTO_MIN(a->valid_cols - col, PTO_SORT_RUN), a->dtype == PTO_FP16);
    return PTO_OK;
}

static pto_status merge(const pto_exec *exec, pto_sort_record *to, int64_t count,
                        const pto_sort_list *lists)
{
    void *spare = pto_workspace_get(exec->scratch, sizeof(int64_t) * PTO_MERGE_LISTS *
                                                       (PTO_MAX_MERGE_RECORDS + 1));
    if (!spare)
        return pto_out_of_memory(exec->error);
    exec->simd->merge(to, count, lists, exec->instr->tile[0].dtype == PTO_FP16, spare);
    return PTO_OK;
}

pto_status pto_run_merge_lists(const pto_exec *exec)
{
    const pto_tile *tile = exec->instr->tile;
    for (int64_t row = 0; row < tile[0].valid_rows; row++) {
        pto_sort_list lists[PTO_MERGE_LISTS] = {0};
        for (int i = 1; i < exec->instr->tile_count; i++)
            lists[i - 1] = (pto_sort_list){row_of_records(exec, i, row), records_in_row(&tile[i])};
        PTO_TRY(merge(exec, row_of_records(exec, 0, row), records_in_row(&tile[0]), lists));
    }
    return PTO_OK;
}

pto_status pto_run_merge_runs(const pto_exec *exec)
{
    const pto_tile *a = &exec->instr->tile[1];
    int64_t run = exec->instr->col, count = records_in_row(a);
    for (int64_t row = 0; row < a->valid_rows; row++) {
        for (int64_t first = 0; first < count; first += PTO_MERGE_LISTS * run) {
            pto_sort_list lists[PTO_MERGE_LISTS];
            for (int i = 0; i < PTO_MERGE_LISTS; i++) {
                int64_t begin = PTO_MIN(first + i * run, count);
                lists[i] = (pto_sort_list){row_of_records(exec, 1, row) + begin,
                                           PTO_MIN(count - begin, run)};
            }
            PTO_TRY(
                merge(exec, row_of_records(exec, 0, row) + first, PTO_MERGE_LISTS * run, lists));
        }
    }
    return PTO_OK;
}
