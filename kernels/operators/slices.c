/* Reading and updating the slices that indices pick, with a burst for each. The dense tensor has
 * the table's axes, with the one or two axes of the index in place of `dim`.
 *
 * Cores take consecutive parts of the index. Updates are atomic stores, which apply by task number,
 * so duplicates take effect in the order of the index. */
#include "kernels/operators/slices.h"

#include <inttypes.h>

enum { SOURCE = PTO_INDEX + 1 };
/* The call's integers. */
enum { DIM = PTO_CALL_DIM, INDEX_RANK, ATOMIC };
enum { ROW_SCALAR_OPS = 6, MOST_ROWS = 1024 };

static bool updates(const pto_call *call)
{
    return call->operand_count > SOURCE;
}

static int last_index_axis(const pto_call *call)
{
    return (int)(call->integer[DIM] + call->integer[INDEX_RANK] - 1);
}

static uint32_t index_axes(const pto_call *call)
{
    return PTO_BIT(last_index_axis(call) + 1) - PTO_BIT(call->integer[DIM]);
}

/* The table's axis for one of the dense tensor's that is not the index's. */
static int table_axis(const pto_call *call, int axis)
{
    return axis < call->integer[DIM] ? axis : axis - (int)call->integer[INDEX_RANK] + 1;
}

static int64_t extent_given(const pto_call *call, int axis)
{
    return index_axes(call) & PTO_BIT(axis)
               ? call->operand[PTO_INDEX].valid[axis - call->integer[DIM]]
               : call->operand[PTO_TABLE].valid[table_axis(call, axis)];
}

static void valid(pto_call *call)
{
    for (int axis = 0; axis < call->result[0].rank; axis++)
        call->result[0].valid[axis] = extent_given(call, axis);
}

/* The three tensors with the dense one's axes. The table is that of index 0. */
typedef struct {
    pto_region dense, table, index;
    int64_t table_rows, table_pitch;
    bool has_columns; /* otherwise a slice's part is one element */
} aligned;

static aligned align(const pto_call *call)
{
    const pto_region *table = &call->operand[PTO_TABLE], *index = &call->operand[PTO_INDEX];
    int dim = (int)call->integer[DIM];
    bool by_element = call->integer[INDEX_RANK] < index->rank;
    aligned a = {updates(call) ? call->operand[SOURCE] : call->result[0], *table, *index,
                 table->valid[dim], table->stride[dim]};
    a.table.rank = a.index.rank = a.dense.rank;
    for (int axis = 0; axis < a.dense.rank; axis++) {
        bool indexes = index_axes(call) & PTO_BIT(axis);
        if (updates(call))
            a.dense.valid[axis] = PTO_MIN(a.dense.valid[axis], extent_given(call, axis));
        a.table.valid[axis] = a.index.valid[axis] = a.dense.valid[axis];
        a.table.stride[axis] = indexes ? 0 : table->stride[table_axis(call, axis)];
        if (!by_element)
            a.index.stride[axis] = indexes ? index->stride[axis - dim] : 0;
    }
    pto_region *all[] = {&a.dense, &a.table, &a.index};
    pto_merge_axes(all, 3, index_axes(call));
    pto_merge_axes(all, 3, ~index_axes(call));
    a.has_columns = !by_element && last_index_axis(call) < a.dense.rank - 1;
    return a;
}

static int64_t count_pieces(pto_call *call, const pto_limits *limits)
{
    aligned a = align(call);
    pto_block whole = pto_whole_block(&a.dense);
    int64_t elements = pto_region_count(&a.dense, 0, whole.rank);
    if (elements == 0)
        return 0;
    int64_t *side = &call->integer[PTO_CALL_SIDES], size = pto_dtype_bytes(a.dense.dtype, 1);
    int64_t room =
        pto_tile_room_bytes(call, limits, size * call->tiling.buffers) / call->tiling.buffers;
    int64_t cols = 1;
    pto_fit_rows(side, &whole, UINT32_MAX, 1);
    if (a.has_columns)
        cols = side[whole.rank - 1] =
            pto_even_side(pto_block_cols(&whole),
                          PTO_MIN(pto_core_share(call, elements), (room - PTO_BLOCK_BYTES) / size),
                          PTO_BLOCK_BYTES / size);
    int64_t rows = room / (pto_round_up(cols * size, PTO_BLOCK_BYTES) + PTO_BLOCK_BYTES);
    /* For sharing the work, a short slice counts as a longer one. */
    int64_t weight = PTO_MAX(cols, PTO_BLOCK_BYTES);
    rows = PTO_MIN(rows, pto_ceil_div(pto_core_share(call, elements / cols * weight), weight));
    pto_fit_rows(side, &whole, index_axes(call), PTO_MIN(rows, MOST_ROWS));
    return pto_count_parts(&whole, side);
}

static pto_status plan(pto_call *call, const pto_limits *limits, int64_t *pieces, pto_error *error)
{
    (void)error;
    *pieces = count_pieces(call, limits);
    return PTO_OK;
}

int64_t pto_plan_fetches(pto_call *call, const pto_limits *limits)
{
    call->integer[INDEX_RANK] = 1;
    return count_pieces(call, limits);
}

/* A block's part of a region, as the index's axes and then `cols` contiguous columns. */
static pto_region rows_of(const pto_call *call, pto_region region, const pto_block *block,
                          int64_t cols)
{
    for (int axis = 0; axis < region.rank; axis++)
        pto_region_narrow(&region, axis, block->corner[axis], block->size[axis]);
    region.rank = (int)call->integer[INDEX_RANK] + 1;
    for (int axis = 0; axis < region.rank - 1; axis++) {
        region.valid[axis] = region.valid[call->integer[DIM] + axis];
        region.stride[axis] = region.stride[call->integer[DIM] + axis];
    }
    region.valid[region.rank - 1] = cols;
    region.stride[region.rank - 1] = 1;
    return region;
}

/* Unsigned sums wrap as signed ones do, and only those are atomic. */
static pto_dtype summed_as(pto_dtype dtype)
{
    return dtype == PTO_UINT8    ? PTO_INT8
           : dtype == PTO_UINT16 ? PTO_INT16
           : dtype == PTO_UINT32 ? PTO_INT32
                                 : dtype;
}

static void move_rows(const pto_call *call, const aligned *a, const pto_block *block,
                      pto_tile index, pto_tile tile, pto_emitter *e)
{
    int64_t cols = a->has_columns ? pto_block_cols(block) : 1, picked[MOST_ROWS];
    pto_region numbers = rows_of(call, a->index, block, 1);
    pto_merge_axes((pto_region *[]){&numbers}, 1, UINT32_MAX);
    pto_block all = pto_whole_block(&numbers);
    index = pto_tile_over(index, index.dtype, pto_block_rows(&all), pto_block_cols(&all));
    pto_transfer_block(e, call, PTO_TLOAD, index, &numbers, &all);
    if (numbers.is_input) {
        pto_window window = pto_region_window(&numbers, NULL, NULL);
        pto_emit_peek(e, &window, picked);
    }
    pto_region dense = rows_of(call, a->dense, block, cols),
               first_slice = rows_of(call, a->table, block, cols);
    if (call->integer[ATOMIC] == PTO_ATOMIC_ADD)
        tile.dtype = dense.dtype = first_slice.dtype = summed_as(dense.dtype);
    all = pto_whole_block(&dense);
    tile = pto_holding(tile, &all);
    pto_window table = pto_region_rows(&first_slice, 0, a->table_rows, cols, a->table_pitch);
    if (updates(call))
        pto_transfer_block(e, call, PTO_TLOAD, tile, &dense, &all);
    PTO_EMIT(e, updates(call) ? PTO_MSCATTER : PTO_MGATHER, PTO_TILES(tile, index),
             .window = &table, .list = numbers.is_input ? picked : NULL,
             .list_count = (uint32_t)tile.valid_rows, .atomic = (uint8_t)call->integer[ATOMIC],
             .scalar_ops = (uint32_t)tile.valid_rows * ROW_SCALAR_OPS);
    if (!updates(call))
        pto_transfer_block(e, call, PTO_TSTORE, tile, &dense, &all);
}

void pto_emit_slices(const pto_call *call, int64_t first, int64_t end, int lane, pto_emitter *e)
{
    (void)lane;
    aligned a = align(call);
    pto_block whole = pto_whole_block(&a.dense), largest = pto_largest_part(call, whole.rank);
    int64_t cols = a.has_columns ? pto_block_cols(&largest) : 1;
    int64_t rows = pto_block_rows(&largest) * pto_block_cols(&largest) / cols;
    pto_ring indices = pto_alloc_ring(e, call->tiling.buffers, a.index.dtype, rows, 1);
    pto_ring tiles = pto_alloc_ring(e, call->tiling.buffers, a.dense.dtype, rows, cols);
    for (int64_t piece = first; piece < end; piece++) {
        pto_block block = pto_part(&whole, largest.size, piece);
        move_rows(call, &a, &block, pto_ring_next(&indices), pto_ring_next(&tiles), e);
    }
}

static const pto_custom_op select_op = {PTO_TASK_VECTOR, .valid = valid, .plan = plan,
                                        .emit = pto_emit_slices};
static const pto_custom_op update_op = {PTO_TASK_VECTOR, .in_place = true, .plan = plan,
                                        .emit = pto_emit_slices};

/* The call for these operands, with the shape of the dense tensor as its result. */
static pto_custom_call begin_call(pto_recording *r, pto_var *table, int dim, pto_var *index)
{
    bool is_native = pto_ops[PTO_MGATHER].form->operand[1].dtypes & PTO_BIT(index->dtype);
    pto_custom_call call = {&select_op,
                            {table, is_native ? index : pto_cast(r, index, PTO_INT64)},
                            {*table},
                            {pto_sym_int(r, dim), pto_sym_int(r, index->rank)}};
    pto_var *dense = &call.result[0];
    if (index->rank > 2 || table->rank + index->rank - 1 > PTO_MAX_RANK) {
        pto_refuse(r, "index has rank %d; here it can have at most %d", index->rank,
                   table->rank < PTO_MAX_RANK ? 2 : 1);
        return call;
    }
    dense->rank += index->rank - 1;
    for (int axis = dim; axis < dense->rank; axis++)
        dense->shape[axis] = axis < dim + index->rank ? index->shape[axis - dim]
                                                      : table->shape[axis - index->rank + 1];
    return call;
}

/* Whether the slices are many runs of less than a block, which moving axes makes long. */
static bool has_short_runs(pto_recording *r, const pto_var *table, int dim, const pto_var *index)
{
    const pto_sym *outer = pto_sym_int(r, 1), *inner = outer;
    for (int axis = 0; axis < table->rank; axis++) {
        outer = axis < dim ? PTO_SYM(r, MUL, outer, table->shape[axis]) : outer;
        inner = axis > dim ? PTO_SYM(r, MUL, inner, table->shape[axis]) : inner;
    }
    int64_t runs, length;
    return index->rank == 1 && (!pto_sym_is_constant(outer, &runs) || runs >= PTO_LINE_UNIT) &&
           pto_sym_is_constant(inner, &length) &&
           pto_dtype_bytes(table->dtype, length) < PTO_BLOCK_BYTES;
}

/* Moves the first `count` axes to the end. */
static pto_var *rotated(pto_recording *r, pto_var *a, int count)
{
    int64_t order[PTO_MAX_RANK];
    for (int axis = 0; axis < a->rank; axis++)
        order[axis] = (axis + count) % a->rank;
    return PTO_DO(r, "permute", a, pto_int_list(r, order, a->rank));
}

pto_var *pto_select_slices(pto_recording *r, pto_var *input, int dim, pto_var *index)
{
    if (has_short_runs(r, input, dim, index)) {
        pto_var *picked = pto_select_slices(r, rotated(r, input, dim), 0, index);
        return rotated(r, picked, input->rank - dim);
    }
    pto_custom_call call = begin_call(r, input, dim, index);
    return pto_result_tensor(r, pto_custom(r, &call), 0);
}

static void check_source(pto_recording *r, const char *name, const pto_var *source,
                         const pto_var *wanted)
{
    if (source->dtype != wanted->dtype || source->rank != wanted->rank) {
        pto_refuse(r, "%s is %s of rank %d, but must be %s of rank %d", name,
                   pto_dtype_name(source->dtype), source->rank, pto_dtype_name(wanted->dtype),
                   wanted->rank);
        return;
    }
    int64_t extents[2];
    int axis = pto_differing_axis(source, wanted, -1, extents);
    if (axis >= 0)
        pto_refuse(r, "on axis %d, %s has extent %" PRId64 " but must have %" PRId64, axis, name,
                   extents[0], extents[1]);
}

static void update(pto_recording *r, pto_var *table, int dim, pto_var *index, const char *name,
                   pto_var *source, bool adds)
{
    pto_custom_call call = begin_call(r, table, dim, index);
    check_source(r, name, source, &call.result[0]);
    if (adds && !(PTO_DTYPES_NUMERIC & PTO_BIT(table->dtype)))
        pto_refuse(r, "the chip cannot add to elements of %s", pto_dtype_name(table->dtype));
    if (pto_record_failed(r))
        return;
    if (has_short_runs(r, table, dim, index)) {
        pto_var *turned = rotated(r, table, dim);
        update(r, turned, 0, index, name, rotated(r, source, dim), adds);
        PTO_DO(r, "assemble", rotated(r, turned, table->rank - dim),
               pto_int_list(r, (int64_t[PTO_MAX_RANK]){0}, table->rank), table);
        return;
    }
    call.op = &update_op;
    call.operand[SOURCE] = source;
    call.result[0].rank = 0;
    call.integer[ATOMIC] = pto_sym_int(r, adds ? PTO_ATOMIC_ADD : PTO_ATOMIC_REPLACE);
    pto_custom(r, &call);
}

static pto_value index_add(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *source = args[3].tensor;
    int dim = pto_axis(r, args[1].integer, input->rank);
    if (args[4].real != 1) {
        pto_dtype wide = pto_compute_in(PTO_TMUL, source->dtype);
        wide = pto_dtype_is_float(wide) ? PTO_FP32 : wide;
        pto_var *alpha = pto_operand_in(r, args[4], source->dtype, wide);
        source = pto_cast(r, pto_map(r, PTO_TMUL, pto_cast(r, source, wide), alpha), source->dtype);
    }
    update(r, input, dim, args[2].tensor, "source", source, true);
    return args[0];
}

/* The same memory with its first `count` axes as one. */
static pto_var *as_rows(pto_recording *r, pto_var *input, int count)
{
    const pto_sym *shape[PTO_MAX_RANK] = {input->shape[0]};
    for (int axis = 1; axis < input->rank; axis++) {
        if (axis < count)
            shape[0] = PTO_SYM(r, MUL, shape[0], input->shape[axis]);
        else
            shape[axis - count + 1] = input->shape[axis];
    }
    return count == 1 ? input
                      : PTO_DO(r, "reshape", input, pto_sym_list(r, shape, input->rank - count + 1),
                               PTO_KEY("inplace", true));
}

static pto_value index_put(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *rows = NULL;
    const pto_value *indices = args[1].kind == PTO_VALUE_LIST ? args[1].items : &args[1];
    size_t count = args[1].kind == PTO_VALUE_LIST ? args[1].count : 1;
    if (count < 1 || count > (size_t)input->rank)
        return pto_refuse(r, "indices has %zu entries, but input has rank %d", count, input->rank);
    for (int axis = 0; axis < (int)count; axis++) {
        if (indices[axis].kind != PTO_VALUE_TENSOR || indices[axis].tensor->rank != 1)
            return pto_refuse(r, "each of the indices must be a tensor of rank 1");
        pto_var *index = indices[axis].tensor;
        if (count > 1)
            index = pto_checked_index(r, index, pto_valid_extent(r, input, axis));
        if (rows) {
            pto_var *extent = pto_constant(r, pto_sym_value(input->shape[axis]), PTO_INT32);
            index = pto_map(r, PTO_TADD, pto_map(r, PTO_TMUL, rows, extent), index);
        }
        rows = index;
    }
    pto_var *table = as_rows(r, input, (int)count), *values = args[2].tensor;
    pto_var wanted = begin_call(r, table, 0, rows).result[0];
    bool broadcasts = values->rank < wanted.rank;
    for (int axis = 0; values->rank == wanted.rank && axis < wanted.rank; axis++)
        broadcasts |=
            values->shape[axis] == pto_sym_int(r, 1) && wanted.shape[axis] != values->shape[axis];
    if (broadcasts)
        values = pto_expand(r, values, wanted.rank, wanted.shape, PTO_NONE);
    update(r, table, 0, rows, "values", values, args[3].integer);
    return PTO_NONE;
}

static pto_value scatter_update(pto_recording *r, const pto_operator *op, const pto_value *args)
{
    (void)op;
    pto_var *input = args[0].tensor, *index = args[2].tensor, *source = args[3].tensor;
    if (args[1].integer != -2)
        return pto_refuse(r, "dim must be -2");
    if ((input->rank != 2 && input->rank != 4) || source->rank != input->rank || index->rank != 2)
        return pto_refuse(r, "index must have rank 2, and input and src both rank 2 or both 4");
    if (input->rank == 4) {
        if (pto_static_extent(r, input, 2) != 1 || pto_static_extent(r, source, 2) != 1)
            return pto_refuse(r, "axis 2 of input and of src must have extent 1");
        source = pto_drop_axes(r, source, PTO_BIT(2));
    } else {
        const pto_sym *length = index->shape[1];
        const pto_sym *batches = PTO_SYM(
            r, DIV, PTO_SYM(r, ADD, pto_valid_extent(r, source, 0), PTO_SYM(r, SUB, length, 1)),
            length);
        source = PTO_DO(
            r, "reshape", source, PTO_LIST(index->shape[0], length, source->shape[1]),
            PTO_KEY("valid_shape", PTO_LIST(batches, length, pto_valid_extent(r, source, 1))));
    }
    update(r, as_rows(r, input, input->rank - 1), 0, index, "src", source, false);
    return args[0];
}

#define WHOLE(name) PTO_TENSOR_PARAM(name, PTO_DTYPES_WHOLE_BYTES)
#define INDEX PTO_TENSOR_PARAM("index", PTO_DTYPES_INDEX)

static const pto_operator_param index_add_params[] = {
    PTO_TENSOR_PARAM("input", PTO_DTYPES_NUMERIC),
    PTO_REQUIRED("dim", INT),
    INDEX,
    PTO_TENSOR_PARAM("source", PTO_DTYPES_NUMERIC),
    {"alpha", PTO_KINDS_NUMBER, .fallback = {PTO_VALUE_INT, .integer = 1}, .keyword_only = true},
    {NULL},
};

const pto_operator pto_slices_operators[] = {
    {"index_add_", "adds alpha * source to the slices of input that index picks, in order",
     index_add_params, index_add},
    {"index_add", "index_add_; it too works in place", index_add_params, index_add},
    {"index_put_", "stores or adds values at the indices of the leading axes, in order",
     PTO_PARAMS(WHOLE("input"), {"indices", PTO_KIND(LIST) | PTO_KIND(TENSOR), PTO_DTYPES_INDEX},
                WHOLE("values"), PTO_BOOL_PARAM("accumulate", false)),
     index_put},
    {"scatter_update", "stores the rows of src at the row numbers in index, in place and in order",
     PTO_PARAMS(WHOLE("input"), PTO_REQUIRED("dim", INT), INDEX, WHOLE("src")), scatter_update},
    {NULL},
};
