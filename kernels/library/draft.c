#include "kernels/library/draft.h"

#include <math.h>
#include <string.h>

/* What the golden reference needs once the draft is gone. */
typedef struct {
    pto_args args;
    pto_golden_call call;
    uint32_t first_result;
} reference;

pto_shape pto_draft_shape(const pto_draft *d, const char *name, pto_shape if_absent)
{
    const pto_arg *arg = pto_arg_get(d->args, name);
    if (!arg->present)
        return if_absent;
    pto_shape shape = {arg->rank};
    memcpy(shape.dims, arg->dims, sizeof shape.dims);
    return shape;
}

pto_shape pto_draft_list(const pto_draft *d, const char *name)
{
    return pto_draft_shape(d, name, (pto_shape){0});
}

pto_shape pto_draft_per_axis(pto_draft *d, const char *name, pto_shape if_absent)
{
    pto_shape shape = pto_draft_shape(d, name, if_absent);
    if (shape.rank == if_absent.rank)
        return shape;
    pto_refuse(d->r, "%s has %d axes, but shape has %d", name, shape.rank, if_absent.rank);
    return if_absent;
}

int64_t pto_draft_int(const pto_draft *d, const char *name)
{
    return pto_arg_int(d->args, name, 0);
}

double pto_draft_real(const pto_draft *d, const char *name)
{
    return pto_arg_get(d->args, name)->real;
}

pto_value pto_draft_value(pto_draft *d, const char *name, double value)
{
    if (pto_dtype_is_float(d->dtype))
        return pto_real_value(value);
    double held = value;
    pto_golden_round(d->dtype, PTO_ROUND_RINT, &held, 1);
    if (held != value || fabs(value) > 0x1p53)
        return pto_refuse(d->r, "%s is %.17g, which %s cannot hold", name, value,
                          pto_dtype_name(d->dtype));
    return pto_int_value((int64_t)value);
}

pto_value pto_draft_number(pto_draft *d, const char *name)
{
    return pto_draft_value(d, name, pto_draft_real(d, name));
}

int pto_draft_dim(pto_draft *d, int rank)
{
    d->call.dim = pto_axis(d->r, pto_draft_int(d, "dim"), rank);
    d->call.axes = PTO_BIT(d->call.dim);
    return d->call.dim;
}

pto_range pto_draft_range(const pto_draft *d, int input)
{
    pto_range range = d->recipe->range[input];
    if (pto_dtype_is_float(d->dtype))
        return range.low < range.high ? range : (pto_range){-4, 4};
    if (d->dtype == PTO_BOOL)
        return (pto_range){0, 2};
    if (range.low > 0)
        return (pto_range){1, 8};
    double high = d->dtype == PTO_INT4 ? 8 : 100;
    return (pto_range){pto_dtypes[d->dtype].dtype_class == PTO_CLASS_SIGNED ? -high : 0, high};
}

static pto_golden_array array_of(pto_dtype dtype, pto_shape shape)
{
    pto_golden_array array = {NULL, dtype, shape.rank};
    memcpy(array.shape, shape.dims, sizeof array.shape);
    return array;
}

pto_var *pto_draft_input(pto_draft *d, const char *name, pto_role role, pto_dtype dtype,
                         pto_shape shape, pto_range range)
{
    if (d->input_count < PTO_GOLDEN_INPUTS)
        d->call.in[d->input_count] = array_of(dtype, shape);
    if (role == PTO_INOUT)
        d->call.out[0] = array_of(dtype, shape);
    d->range[d->input_count++] = range;
    return pto_parameter_of(d->r, name, role, dtype, pto_shape_value(d->r, shape));
}

pto_var *pto_draft_x(pto_draft *d)
{
    return pto_draft_input(d, "x", PTO_INPUT, d->dtype, pto_draft_list(d, "shape"),
                           pto_draft_range(d, 0));
}

pto_var *pto_draft_blank_output(pto_draft *d, const char *name, pto_dtype dtype, pto_shape shape)
{
    d->call.out[d->output_count++] = array_of(dtype, shape);
    return pto_parameter_of(d->r, name, PTO_OUTPUT, dtype, pto_shape_value(d->r, shape));
}

void pto_draft_output(pto_draft *d, const char *name, pto_var *value)
{
    pto_move(d->r, pto_draft_blank_output(d, name, value->dtype, pto_shape_of(d->r, value)), value);
}

void pto_draft_outputs(pto_draft *d, const char *const *names, pto_value results)
{
    for (size_t i = 0; results.kind == PTO_VALUE_LIST && i < results.count; i++)
        pto_draft_output(d, names[i], results.items[i].tensor);
}

pto_shape pto_shape_of(pto_recording *r, const pto_var *tensor)
{
    pto_shape shape = {PTO_MAX(tensor->rank, 1), {1}};
    for (int axis = 0; axis < tensor->rank; axis++)
        shape.dims[axis] = pto_static_extent(r, tensor, axis);
    return shape;
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    const reference *ref = pto_bound_context(program);
    const pto_recipe *recipe = ref->args.kernel->variant;
    if (recipe->expect)
        return recipe->expect(&ref->args, inputs, threads, expected, error);
    pto_golden_call call = ref->call;
    for (int i = 0; i < PTO_GOLDEN_INPUTS && call.in[i].rank; i++)
        call.in[i].data = inputs[i];
    return pto_golden_operator(ref->args.kernel->name, &call, threads, expected + ref->first_result,
                               error);
}

static pto_status set_tiling(pto_draft *d, pto_error *error)
{
    pto_shape tile = pto_draft_list(d, "tile");
    pto_tiling tiling = {.buffers = (uint32_t)PTO_MIN(pto_draft_int(d, "buffers"), INT32_MAX),
                         .l2_bypass = pto_draft_int(d, "l2_bypass")};
    /* Kernels with a golden reference of their own use the cube, and count its cores. */
    uint32_t available = d->recipe->expect ? d->limits.cube_cores : d->limits.vector_cores;
    if (pto_arg_get(d->args, "cores")->present)
        PTO_TRY(pto_arg_cores(d->args, available, &tiling.cores, error));
    if (tile.rank == 1)
        tiling.tile_elements = tile.dims[0];
    else
        tiling.vec_rank = tile.rank;
    memcpy(tiling.vec_tile, tile.dims, tiling.vec_rank * sizeof *tile.dims);
    pto_record_tiling(d->r, &tiling);
    return PTO_OK;
}

static pto_status record_and_bind(pto_draft *d, pto_program **program, pto_error *error)
{
    PTO_TRY(pto_arg_dtype(d->args, d->recipe->dtypes, &d->dtype, error));
    PTO_TRY(set_tiling(d, error));
    pto_record_label(d->r, d->name);
    d->recipe->record(d);
    PTO_TRY(pto_record_finish(d->r, error));
    reference ref = {*d->args, d->call, d->output_count ? d->input_count : 0};
    pto_binding binding = {.expect = expect, .context = &ref, .context_bytes = sizeof ref};
    PTO_TRY(pto_bind(d->r, &d->limits, &binding, program, error));
    for (uint32_t i = 0; i < d->input_count; i++) {
        (*program)->tensors.items[i].low = d->range[i].low;
        (*program)->tensors.items[i].high = d->range[i].high;
    }
    return PTO_OK;
}

pto_status pto_draft_build(const pto_args *args, const pto_chip *chip, pto_program **program,
                           pto_error *error)
{
    const pto_kernel *kernel = args->kernel;
    pto_draft d = {pto_record_begin(kernel->name), args, kernel->variant, kernel->name,
                   pto_chip_limits(chip)};
    if (!d.r)
        return pto_out_of_memory(error);
    pto_status status = record_and_bind(&d, program, error);
    pto_record_release(d.r);
    return status;
}
