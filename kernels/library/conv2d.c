/* Convolution as an implicit matrix product. A tile is a rectangle of output pixels with some
 * output channels. The part of the image under it goes to L1 once, a few channels at a time, and
 * TIMG2COL unfolds it on the way to L0A. */
#include "isa/patches.h"
#include "kernels/golden/products.h"
#include "kernels/kernel.h"
#include "kernels/matmul_emit.h"
#include "kernels/spmd.h"

#include <inttypes.h>

enum { X, WEIGHT, Y };
enum { DOWN = PTO_PATCH_DOWN, ACROSS = PTO_PATCH_ACROSS };
enum { STEP_SCALAR_OPS = 24, LOAD_SCALAR_OPS = 16, FULL_ROW_BYTES = 512 };

typedef struct {
    pto_spmd spmd;
    pto_convolution c;
    int32_t block;            /* the channels in 32 bytes */
    int64_t tile[2];          /* output pixels down and across */
    int64_t load_channels;    /* per load into L1 */
    pto_matmul_tiling tiling; /* of one cube instruction */
} conv_kernel;

static int64_t taps_of(const pto_convolution *c)
{
    return c->kernel[DOWN] * c->kernel[ACROSS];
}

/* The input pixels that `count` output pixels span along an axis, padding included. */
static int64_t span_of(const pto_convolution *c, int axis, int64_t count)
{
    return (count - 1) * c->stride[axis] + (c->kernel[axis] - 1) * c->dilation[axis] + 1;
}

static int64_t image_pixels(const conv_kernel *k)
{
    return PTO_MIN(span_of(&k->c, DOWN, k->tile[DOWN]), k->c.size[DOWN]) *
           PTO_MIN(span_of(&k->c, ACROSS, k->tile[ACROSS]), k->c.size[ACROSS]);
}

/* A last, partial block of channels has its weights for each tap on a fractal's corner. */
static int32_t tap_pitch(const conv_kernel *k)
{
    return PTO_MAX(k->block, PTO_FRACTAL_ROWS);
}

static int64_t weight_rows(const conv_kernel *k)
{
    return taps_of(&k->c) * PTO_MAX(k->load_channels, tap_pitch(k));
}

static int64_t tile_count(const conv_kernel *k)
{
    return k->c.batch * pto_ceil_div(k->c.out_size[DOWN], k->tile[DOWN]) *
           pto_ceil_div(k->c.out_size[ACROSS], k->tile[ACROSS]) *
           pto_ceil_div(k->c.out_channels, k->tiling.n);
}

typedef struct {
    const conv_kernel *k;
    pto_emitter *e;
    pto_tile image[2], weights[2], left[2], right[2], sums;
    uint32_t l1_turn, l0_turn;
    /* Of the tile in hand. */
    int64_t geometry[PTO_PATCH_ENTRIES];
    int64_t first_pixel, first_filter;
    pto_window result;
} core;

static void locate_tile(core *c, int64_t number)
{
    const pto_convolution *v = &c->k->c;
    int64_t n = c->k->tiling.n, filter_tiles = pto_ceil_div(v->out_channels, n);
    int64_t out[2], count[2], in[2];
    c->first_filter = number % filter_tiles * n;
    number /= filter_tiles;
    for (int axis = ACROSS; axis >= DOWN; axis--) {
        int64_t tiles = pto_ceil_div(v->out_size[axis], c->k->tile[axis]);
        out[axis] = number % tiles * c->k->tile[axis];
        number /= tiles;
        count[axis] = PTO_MIN(c->k->tile[axis], v->out_size[axis] - out[axis]);
        int64_t begin = out[axis] * v->stride[axis] - v->padding[axis];
        int64_t end = begin + span_of(v, axis, count[axis]), *list = c->geometry + axis;
        in[axis] = PTO_MAX(begin, 0);
        list[PTO_PATCH_IMAGE] = PTO_MIN(end, v->size[axis]) - in[axis];
        list[PTO_PATCH_KERNEL] = v->kernel[axis];
        list[PTO_PATCH_STRIDE] = v->stride[axis];
        list[PTO_PATCH_DILATION] = v->dilation[axis];
        list[PTO_PATCH_PAD_BEFORE] = in[axis] - begin;
        list[PTO_PATCH_PAD_AFTER] = PTO_MAX(end - v->size[axis], 0);
    }
    c->first_pixel = (number * v->size[DOWN] + in[DOWN]) * v->size[ACROSS] + in[ACROSS];
    pto_dtype dtype = c->k->spmd.program.tensors.items[Y].dtype;
    int64_t pixel = (number * v->out_size[DOWN] + out[DOWN]) * v->out_size[ACROSS] + out[ACROSS];
    int32_t filters = (int32_t)PTO_MIN(n, v->out_channels - c->first_filter);
    c->result = (pto_window){Y,
                             dtype,
                             3,
                             pto_dtype_bytes(dtype, pixel * v->out_channels + c->first_filter),
                             {count[DOWN], count[ACROSS], filters},
                             {v->out_size[ACROSS] * v->out_channels, v->out_channels, 1}};
    c->sums = pto_with_valid(c->sums, (int32_t)(count[DOWN] * count[ACROSS]), filters);
}

static pto_tile load(core *c, pto_tile room, pto_window window)
{
    room =
        pto_with_valid(room, (int32_t)pto_window_rows(&window), (int32_t)pto_window_cols(&window));
    PTO_EMIT(c->e, PTO_TLOAD, PTO_TILES(room), .window = &window, .scalar_ops = LOAD_SCALAR_OPS);
    return room;
}

static pto_tile load_image(core *c, pto_tile room, int64_t channel, int64_t channels)
{
    const pto_convolution *v = &c->k->c;
    return load(c, room,
                (pto_window){X,
                             v->dtype,
                             3,
                             pto_dtype_bytes(v->dtype, c->first_pixel * v->channels + channel),
                             {c->geometry[DOWN], c->geometry[ACROSS], channels},
                             {v->size[ACROSS] * v->channels, v->channels, 1}});
}

/* The weights of `blocks` blocks, from `channel` on, in the order of the patches' columns. */
static pto_window weights_of(const core *c, int64_t tap, int64_t taps, int64_t channel,
                             int64_t blocks, int64_t block)
{
    const pto_convolution *v = &c->k->c;
    int64_t n = v->out_channels;
    return (pto_window){
        WEIGHT,
        v->dtype,
        4,
        pto_dtype_bytes(v->dtype, (tap * v->channels + channel) * n + c->first_filter),
        {blocks, taps, block, c->sums.valid_cols},
        {block * n, v->channels * n, n, 1}};
}

/* Adds `depth` columns of the patches, from `col`, times as many rows of weights, from `row`. */
static void multiply(core *c, pto_tile image, int32_t col, pto_tile weights, int32_t row,
                     int32_t depth, bool first, bool last)
{
    uint32_t turn = c->l0_turn++ % 2;
    pto_tile left = pto_with_valid(c->left[turn], c->sums.valid_rows, depth);
    pto_tile right = pto_with_valid(c->right[turn], depth, c->sums.valid_cols);
    PTO_EMIT(c->e, PTO_TIMG2COL, PTO_TILES(left, image), .col = col, .list = c->geometry,
             .list_count = PTO_PATCH_ENTRIES, .scalar_ops = STEP_SCALAR_OPS);
    PTO_EMIT(c->e, PTO_TEXTRACT, PTO_TILES(right, weights), .row = row);
    PTO_EMIT(c->e, first ? PTO_TMATMUL : PTO_TMATMUL_ACC, PTO_TILES(c->sums, left, right),
             .unit_flag = last ? PTO_UNIT_FLAG_FINAL : PTO_UNIT_FLAG_PARTIAL);
}

static void emit_tile(core *c)
{
    const conv_kernel *k = c->k;
    int32_t taps = (int32_t)taps_of(&k->c), rest = (int32_t)(k->c.channels % k->block);
    int64_t whole = k->c.channels - rest;
    for (int64_t channel = 0; channel < whole; channel += k->load_channels) {
        int64_t channels = PTO_MIN(k->load_channels, whole - channel);
        uint32_t turn = c->l1_turn++ % 2;
        pto_tile image = load_image(c, c->image[turn], channel, channels);
        pto_tile weights = load(c, c->weights[turn],
                                weights_of(c, 0, taps, channel, channels / k->block, k->block));
        for (int32_t at = 0, depth; at < weights.valid_rows; at += depth) {
            depth = PTO_MIN(k->tiling.k, weights.valid_rows - at);
            multiply(c, image, at, weights, at, depth, channel + at == 0,
                     channel + channels == k->c.channels && at + depth == weights.valid_rows);
        }
    }
    if (rest) {
        uint32_t turn = c->l1_turn++ % 2;
        pto_tile image = load_image(c, c->image[turn], whole, rest);
        for (int32_t tap = 0; tap < taps; tap++) {
            pto_tile room = pto_subtile(c->weights[turn], tap * tap_pitch(k), 0, tap_pitch(k),
                                        c->weights[turn].cols);
            multiply(c, image, tap * k->block, load(c, room, weights_of(c, tap, 1, whole, 1, rest)),
                     0, rest, whole + tap == 0, tap == taps - 1);
        }
    }
    PTO_EMIT(c->e, PTO_TSTORE, PTO_TILES(c->sums), .window = &c->result,
             .unit_flag = PTO_UNIT_FLAG_FINAL, .scalar_ops = LOAD_SCALAR_OPS);
}

static void emit(const pto_program *program, const pto_task *task, int lane, pto_emitter *e)
{
    (void)lane;
    const conv_kernel *k = (const conv_kernel *)program;
    pto_dtype dtype = k->c.dtype;
    pto_matmul_tiling t = k->tiling;
    core c = {k, e,
              .sums = pto_alloc(e, PTO_L0C, dtype == PTO_INT8 ? PTO_INT32 : PTO_FP32, t.m, t.n)};
    for (int i = 0; i < 2; i++) {
        c.image[i] =
            pto_alloc(e, PTO_L1, dtype, (int32_t)image_pixels(k), (int32_t)k->load_channels);
        c.weights[i] = pto_alloc(e, PTO_L1, dtype, (int32_t)weight_rows(k), t.n);
        c.left[i] = pto_alloc(e, PTO_L0A, dtype, t.m, t.k);
        c.right[i] = pto_alloc(e, PTO_L0B, dtype, t.k, t.n);
    }
    for (int64_t tile = (int64_t)task->number; tile < tile_count(k); tile += k->spmd.cores) {
        locate_tile(&c, tile);
        emit_tile(&c);
    }
}

static int64_t l1_bytes(const conv_kernel *k)
{
    int64_t image = pto_round_up(image_pixels(k), PTO_FRACTAL_ROWS) * k->load_channels;
    int64_t weights =
        pto_round_up(weight_rows(k), PTO_FRACTAL_ROWS) * pto_round_up(k->tiling.n, k->block);
    return 2 * pto_dtype_bytes(k->c.dtype, image + weights);
}

/* The shortest piece that covers `extent` in as few pieces as `most` does. */
static int64_t even_piece(int64_t extent, int64_t most)
{
    return pto_ceil_div(extent, pto_ceil_div(extent, most));
}

/* Whole rows of the output, if they fit in `pixels`. */
static void shape_tile(conv_kernel *k, int64_t pixels)
{
    k->tile[ACROSS] = even_piece(k->c.out_size[ACROSS], pixels);
    k->tile[DOWN] = even_piece(k->c.out_size[DOWN], pixels / k->tile[ACROSS]);
    k->tiling.m = (int32_t)pto_round_up(k->tile[DOWN] * k->tile[ACROSS], PTO_FRACTAL_ROWS);
}

/* Starts from the tile that a plain product of the same size would have. */
static pto_status choose_tiling(conv_kernel *k, const pto_limits *limits, pto_error *error)
{
    const pto_convolution *c = &k->c;
    int64_t pixels = c->out_size[DOWN] * c->out_size[ACROSS];
    int64_t depth = taps_of(c) * pto_round_up(c->channels, k->block);
    uint32_t cores_per_image = (uint32_t)pto_ceil_div(k->spmd.cores, c->batch);
    PTO_TRY(pto_matmul_choose_tiling(&k->tiling, pixels, c->out_channels, depth, c->dtype,
                                     cores_per_image, limits, error));
    k->load_channels = k->block;
    for (shape_tile(k, k->tiling.m); l1_bytes(k) > limits->buffer_bytes[PTO_L1];) {
        bool weights_lead = weight_rows(k) * k->tiling.n > image_pixels(k) * k->block;
        int64_t tile_pixels = k->tile[DOWN] * k->tile[ACROSS];
        if (k->tiling.n > PTO_FRACTAL_ROWS && (weights_lead || tile_pixels == 1))
            k->tiling.n = (int32_t)pto_round_up(k->tiling.n / 2, PTO_FRACTAL_ROWS);
        else if (tile_pixels > 1)
            shape_tile(k, tile_pixels / 2);
        else
            return pto_fail(error, PTO_BAD_INPUT,
                            "even for one output pixel, this kernel needs %" PRId64
                            " bytes of L1, and the limit is %" PRIu32,
                            l1_bytes(k), limits->buffer_bytes[PTO_L1]);
    }
    while (k->load_channels < c->channels &&
           pto_dtype_bytes(c->dtype, k->load_channels) < FULL_ROW_BYTES) {
        conv_kernel deeper = *k;
        deeper.load_channels *= 2;
        if (l1_bytes(&deeper) > limits->buffer_bytes[PTO_L1])
            break;
        *k = deeper;
    }
    k->spmd.cores = (uint32_t)PTO_MIN(k->spmd.cores, tile_count(k));
    return PTO_OK;
}

/* One number serves both axes. The bounds are those of TIMG2COL's fields. */
static pto_status read_pair(const pto_args *args, const char *name, int64_t least, int64_t most,
                            int64_t *pair, pto_error *error)
{
    const pto_arg *arg = pto_arg_get(args, name);
    pair[DOWN] = arg->dims[0];
    pair[ACROSS] = arg->dims[arg->rank - 1];
    if (arg->rank > 2 || PTO_MIN(pair[DOWN], pair[ACROSS]) < least ||
        PTO_MAX(pair[DOWN], pair[ACROSS]) > most)
        return pto_fail(error, PTO_BAD_INPUT,
                        "%s must be one or two numbers from %" PRId64 " to %" PRId64, name, least,
                        most);
    return PTO_OK;
}

static pto_status read_sizes(const pto_args *args, pto_convolution *c, pto_error *error)
{
    const pto_arg *shape = pto_arg_get(args, "shape");
    if (shape->rank != 4)
        return pto_fail(error, PTO_BAD_INPUT, "shape must be batch x height x width x channels");
    *c = (pto_convolution){.axes = 2,
                           .groups = 1,
                           .batch = shape->dims[0],
                           .size = {shape->dims[1], shape->dims[2]},
                           .channels = shape->dims[3],
                           .out_channels = pto_arg_int(args, "out_channels", 0)};
    PTO_TRY(pto_arg_dtype(args, PTO_DTYPES_FLOAT | PTO_BIT(PTO_BF16) | PTO_BIT(PTO_INT8), &c->dtype,
                          error));
    PTO_TRY(read_pair(args, "kernel", 1, UINT8_MAX, c->kernel, error));
    PTO_TRY(read_pair(args, "stride", 1, 63, c->stride, error));
    PTO_TRY(read_pair(args, "dilation", 1, UINT8_MAX, c->dilation, error));
    bool padding_given = pto_arg_get(args, "padding")->present;
    if (padding_given)
        PTO_TRY(read_pair(args, "padding", 0, UINT8_MAX, c->padding, error));
    for (int axis = DOWN; axis <= ACROSS; axis++) {
        int64_t reach = span_of(c, axis, 1);
        c->padding[axis] = padding_given ? c->padding[axis] : PTO_MIN((reach - 1) / 2, UINT8_MAX);
        int64_t room = c->size[axis] + 2 * c->padding[axis] - reach;
        if (room < 0 || c->padding[axis] >= reach)
            return pto_fail(error, PTO_BAD_INPUT,
                            "the kernel spans %" PRId64
                            " pixels; that must exceed the padding (%" PRId64
                            ") and fit in the padded image (%" PRId64 ")",
                            reach, c->padding[axis], room + reach);
        c->out_size[axis] = room / c->stride[axis] + 1;
    }
    return PTO_OK;
}

static pto_status expect(const pto_program *program, const void *const *inputs, int threads,
                         pto_expected *expected, pto_error *error)
{
    return pto_golden_convolution(&((const conv_kernel *)program)->c, inputs[X], inputs[WEIGHT],
                                  threads, &expected[Y], error);
}

static pto_status build(const pto_args *args, const pto_chip *chip, pto_program **program,
                        pto_error *error)
{
    static const pto_program_ops ops = {pto_spmd_list_tasks, emit, .expect = expect,
                                        .destroy = pto_spmd_destroy};
    pto_limits limits = pto_chip_limits(chip);
    conv_kernel k = {{{&ops}, PTO_TASK_CUBE},
                     .tiling = {.m = (int32_t)pto_arg_int(args, "tile_m", 0),
                                .n = (int32_t)pto_arg_int(args, "tile_n", 0)}};
    const pto_convolution *c = &k.c;
    PTO_TRY(read_sizes(args, &k.c, error));
    PTO_TRY(pto_arg_cores(args, limits.cube_cores, &k.spmd.cores, error));
    k.block = (int32_t)(PTO_BLOCK_BYTES / pto_dtype_bytes(c->dtype, 1));
    bool integers = c->dtype == PTO_INT8;
    double reach = integers ? 128 : 1;
    const pto_tensor tensors[] = {
        {"x",
         c->dtype,
         PTO_INPUT,
         4,
         {c->batch, c->size[DOWN], c->size[ACROSS], c->channels},
         -reach,
         reach},
        {"weight",
         c->dtype,
         PTO_INPUT,
         4,
         {c->kernel[DOWN], c->kernel[ACROSS], c->channels, c->out_channels},
         -reach,
         reach},
        {"y",
         integers ? PTO_INT32 : c->dtype,
         PTO_OUTPUT,
         4,
         {c->batch, c->out_size[DOWN], c->out_size[ACROSS], c->out_channels}},
    };
    /* The tensors go first, as they refuse sizes that would overflow. */
    PTO_TRY(pto_spmd_create(&k.spmd, sizeof k, tensors, PTO_COUNT_OF(tensors), program, error));
    return choose_tiling((conv_kernel *)*program, &limits, error);
}

static const pto_param params[] = {
    PTO_COMMON_PARAMS("fp16"),
    {"shape", PTO_PARAM_SHAPE, "8x56x56x64", "of x: batch x height x width x channels"},
    {"out_channels", PTO_PARAM_COUNT, "64", "filters"},
    {"kernel", PTO_PARAM_SHAPE, "3x3",
     "its height and width; here and below, one number means both"},
    {"stride", PTO_PARAM_SHAPE, "1", "between outputs"},
    {"padding", PTO_PARAM_INTS, NULL, "zeros on each side; by default half the kernel's span"},
    {"dilation", PTO_PARAM_SHAPE, "1", "between the kernel's taps"},
    {"tile_m", PTO_PARAM_COUNT, NULL, "the most output pixels per tile",
     .candidates = "64,128,256,512"},
    {"tile_n", PTO_PARAM_COUNT, NULL, "the most filters per tile", .candidates = "32,64,128,256"},
    {NULL}};

const pto_kernel pto_kernel_conv2d = {"conv2d", "convolution of images with channels last", params,
                                      build};
