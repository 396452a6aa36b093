/* Every kernel in the library, with random sizes, dtypes, tilings and chips, against its golden
 * reference. PTOSIM_SEED and PTOSIM_ROUNDS in the environment explore further. */
#include "kernels/kernel.h"
#include "tests/support/planted.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint64_t random;
    const pto_kernel *kernel;
    char command[512];
    const char *chip_name, *chip_change;
    pto_chip chip;
    pto_dtype dtype; /* FP16 if the kernel's default applies */
    int rank, dim;
    int64_t shape[PTO_MAX_RANK];
} trial;

static int64_t between(trial *t, int64_t low, int64_t high)
{
    return test_random(&t->random, low, high);
}

static bool coin(trial *t)
{
    return between(t, 0, 1);
}

/* Small values are as likely as large ones. */
static int64_t size_up_to(trial *t, int64_t most)
{
    int64_t cap = most >> between(t, 0, 63 - __builtin_clzll((uint64_t)most));
    return between(t, (cap + 1) / 2, cap);
}

static bool named(const trial *t, const char *names)
{
    char word[PTO_NAME_BYTES];
    snprintf(word, sizeof word, " %s ", t->kernel->name);
    return strstr(names, word);
}

static const pto_param *param_of(const trial *t, const char *name)
{
    for (const pto_param *param = t->kernel->params; param->name; param++)
        if (!strcmp(param->name, name))
            return param;
    return NULL;
}

/* These pass over a parameter that the kernel lacks. */
static void set_text(trial *t, const char *name, const char *value)
{
    size_t used = strlen(t->command);
    if (param_of(t, name))
        snprintf(t->command + used, sizeof t->command - used, " %s=%s", name, value);
}

static void set_list(trial *t, const char *name, const int64_t *values, int count)
{
    char text[128];
    for (int i = 0, used = 0; i < count; i++)
        used +=
            snprintf(text + used, sizeof text - used, "%s%lld", i ? ":" : "", (long long)values[i]);
    set_text(t, name, text);
}

static int64_t set(trial *t, const char *name, int64_t value)
{
    set_list(t, name, &value, 1);
    return value;
}

static void maybe_set(trial *t, const char *name, int64_t value)
{
    if (coin(t))
        set(t, name, value);
}

/* Any dtype that the kernel does not refuse as such. */
static void choose_dtype(trial *t)
{
    for (int tries = 0; tries < 40; tries++) {
        pto_dtype dtype = between(t, 0, coin(t) ? PTO_BF16 : PTO_DTYPE_COUNT - 1);
        const char *name = pto_dtype_name(dtype);
        char pair[32];
        snprintf(pair, sizeof pair, "dtype=%s", name);
        pto_program *program;
        pto_error error;
        const char *pairs[] = {pair, "end=100"};
        pto_status status = pto_kernel_build(t->kernel->name, pairs, param_of(t, "end") ? 2 : 1,
                                             &t->chip, &program, &error);
        pto_program_destroy(program);
        if (status == PTO_OK) {
            set_text(t, "dtype", name);
            t->dtype = dtype;
            return;
        }
        CHECK_THAT(strstr(error.message, "is not supported; the choices"), "%s", error.message);
    }
}

static void choose_shape(trial *t)
{
    int least = named(t, " triu tril quantize dequantize prelu ") ? 2 : 1;
    int most = named(t, " unpack ") ? 1 : named(t, " one_hot quant_mx ") ? 4 : 5;
    t->rank = named(t, " scatter_update gather_in_ub ") ? 2 : (int)between(t, least, most);
    int64_t room = named(t, " one_hot index_add index_put index_select ") ? 4000 : 50000;
    int start = (int)between(t, 0, t->rank - 1);
    for (int i = 0; i < t->rank; i++)
        room /= t->shape[(start + i) % t->rank] = size_up_to(t, room);
    int first_dim = named(t, " rope deinterleave gathermask unpack ") ? t->rank - 1
                    : named(t, " quant_mx ")                          ? PTO_MAX(t->rank - 2, 0)
                                                                      : 0;
    t->dim = (int)between(t, first_dim, t->rank - 1);
    int64_t multiple = named(t, " swiglu rope deinterleave ") ? 2
                       : named(t, " gathermask unpack ")      ? 4
                                                              : 1;
    t->shape[t->dim] = pto_round_up(t->shape[t->dim], multiple);
    if (named(t, " quant_mx ")) /* rows of FP4 are whole bytes */
        t->shape[t->rank - 1] += t->shape[t->rank - 1] % 2;
    if (named(t, " prod cumprod ")) /* so that the product stays in range */
        t->shape[t->dim] = PTO_MIN(t->shape[t->dim], 3000);
    if (named(t, " expand ")) {
        set_list(t, "out_shape", t->shape, t->rank);
        for (int axis = 0; axis < t->rank; axis++)
            t->shape[axis] = axis == t->dim || coin(t) ? 1 : t->shape[axis];
    }
    set_list(t, "shape", t->shape, t->rank);
}

/* Half the time it has an extent for each axis, unless that makes too many tiles for a quick test.
 */
static void choose_tile(trial *t)
{
    int64_t tile[PTO_MAX_RANK], tiles = 1, room = 64;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        bool last = axis == t->rank - 1;
        tile[axis] = last ? 32 * size_up_to(t, 8) : between(t, 1, room);
        room /= last ? 1 : PTO_MIN(tile[axis], t->shape[axis]);
        tiles *= pto_ceil_div(t->shape[axis], tile[axis]);
    }
    if (coin(t) && tiles <= 400)
        set_list(t, "tile", tile, t->rank);
    else
        maybe_set(t, "tile", 64 * between(t, 1, 32));
}

static void choose_vector_args(trial *t)
{
    choose_shape(t);
    int64_t other[PTO_MAX_RANK], part[PTO_MAX_RANK], offset[PTO_MAX_RANK];
    int64_t order[PTO_MAX_RANK] = {0};
    for (int axis = 0; axis < t->rank; axis++) {
        bool joined = named(t, " concat ");
        other[axis] = joined && axis == t->dim ? size_up_to(t, 2 * t->shape[axis])
                      : joined || coin(t)      ? t->shape[axis]
                                               : 1;
        part[axis] = between(t, 1, t->shape[axis]);
        offset[axis] = between(t, 0, t->shape[axis] - part[axis]);
        int swap = (int)between(t, 0, axis);
        order[axis] = order[swap];
        order[swap] = axis;
    }
    if (named(t, " var "))
        set_list(t, "dim", order, (int)between(t, 1, t->rank));
    else
        set(t, "dim", t->dim - (coin(t) ? t->rank : 0));
    if (coin(t))
        set_list(t, "other_shape", other, t->rank);
    if (named(t, " slice "))
        set_list(t, "out_shape", part, t->rank);
    set_list(t, "index_shape", part, t->rank);
    set_list(t, "valid_shape", part, t->rank);
    set_list(t, "offset", offset, t->rank);
    set_list(t, "dims", order, t->rank);
    set(t, "dim0", order[0]);
    set(t, "dim1", t->dim);
    set(t, "k", size_up_to(t, t->shape[t->dim]));
    set(t, "count", size_up_to(t, 50));
    set(t, "block_size", size_up_to(t, t->shape[0]));
    set(t, "pattern_mode", between(t, 1, 7));
    set(t, "key", between(t, -1, 1) * size_up_to(t, INT64_C(1) << 40));
    set(t, "counter", size_up_to(t, INT64_C(1) << 40));
    set(t, "diagonal", between(t, -1, 1) * size_up_to(t, 300));
    set(t, "correction", between(t, 0, 1));
    set(t, "num_classes", size_up_to(t, 100));
    set(t, "value", between(t, 0, 1));
    set(t, "min", between(t, -2, 1));
    set(t, "right", between(t, 0, t->shape[t->rank - 1] + 8));
    set(t, "bottom", t->rank > 1 ? between(t, 0, 3) : 0);
    set_text(t, "index_dtype", coin(t) ? "int32" : "int64");
    pto_dtype out = between(t, 0, coin(t) ? PTO_BF16 : PTO_FP4_E1M2);
    if (named(t, " quant_mx "))
        out = coin(t) ? PTO_FP8_E4M3 : PTO_FP4_E2M1;
    set_text(t, "out_dtype", pto_dtype_name(out));
    if (out != t->dtype && out != PTO_HF8 && param_of(t, "round"))
        set_text(t, "round", param_of(t, "round")->choices[between(t, 0, PTO_ROUND_TRUNC)]);
    maybe_set(t, "buffers", between(t, 1, 3));
    choose_tile(t);
}

static void choose_attention_args(trial *t)
{
    bool layer = named(t, " transformer_layer ");
    int64_t kv_heads = set(t, "kv_heads", size_up_to(t, 3));
    set(t, "heads", kv_heads * size_up_to(t, 6));
    set(t, "batch", size_up_to(t, 3));
    int64_t q_len = set(t, "q_len", size_up_to(t, layer ? 150 : 300));
    set(t, "kv_len", q_len + size_up_to(t, 1500) - 1);
    set(t, "head_dim", (1 + layer) * (coin(t) ? 32 : size_up_to(t, 150)));
    set(t, "hidden", 8 + size_up_to(t, 300));
    set(t, "ffn", size_up_to(t, 300));
    maybe_set(t, "tile_q", size_up_to(t, 100));
    maybe_set(t, "tile_kv", 8 + size_up_to(t, 200));
}

static void choose_conv_args(trial *t)
{
    bool channels_first = named(t, " conv ");
    int axes = channels_first ? (int)between(t, 1, 3) : 2;
    int64_t kernel[3], stride[3], padding[3], dilation[3], shape[PTO_MAX_RANK] = {size_up_to(t, 3)};
    int64_t groups = channels_first ? set(t, "groups", size_up_to(t, 3)) : 1;
    int64_t longest = !channels_first || axes == 1 ? 60 : axes == 2 ? 20 : 6;
    shape[channels_first ? 1 : 3] = groups * size_up_to(t, channels_first ? 12 : 100);
    for (int axis = 0; axis < axes; axis++) {
        kernel[axis] = size_up_to(t, 7 - axes);
        stride[axis] = size_up_to(t, 3);
        dilation[axis] = size_up_to(t, 2);
        padding[axis] = between(t, 0, kernel[axis] - 1);
        shape[1 + channels_first + axis] =
            (kernel[axis] - 1) * dilation[axis] + size_up_to(t, longest);
    }
    set_list(t, "shape", shape, 2 + axes);
    set_list(t, "kernel", kernel, axes);
    set_list(t, "stride", stride, axes);
    set_list(t, "padding", padding, axes);
    set_list(t, "dilation", dilation, axes);
    set(t, "out_channels", groups * size_up_to(t, 300 / groups));
}

static void choose_args(trial *t)
{
    if (named(t, " attention transformer_layer ")) {
        choose_attention_args(t);
    } else if (named(t, " conv2d conv ")) {
        choose_conv_args(t);
    } else if (param_of(t, "m")) {
        set(t, "batch", size_up_to(t, 4));
        set(t, "m", size_up_to(t, 400));
        int64_t per_byte = pto_dtype_bits(t->dtype) == 4 ? 2 : 1;
        set(t, "n", pto_round_up(size_up_to(t, 400), per_byte));
        set(t, "k", pto_round_up(size_up_to(t, 1200), per_byte));
        maybe_set(t, "tile_m", 16 * size_up_to(t, 4));
        maybe_set(t, "tile_n", 16 * size_up_to(t, 4));
        maybe_set(t, "tile_k", 32 * size_up_to(t, 2));
    } else if (named(t, " arange ")) {
        int64_t start = set(t, "start", between(t, -500, 500));
        int64_t step = set(t, "step", (coin(t) ? 1 : -1) * size_up_to(t, 3));
        set(t, "end", start + step * size_up_to(t, 10000) + (step > 0 ? 1 : -1));
    } else if (named(t, " stream gather_rows ")) {
        set_list(t, "shape", (int64_t[]){size_up_to(t, 500), size_up_to(t, 2000)}, 2);
        set(t, "count", size_up_to(t, 300));
        set_list(t, "tile", (int64_t[]){size_up_to(t, 32), 32 * size_up_to(t, 8)}, 2);
    } else {
        choose_vector_args(t);
    }
    maybe_set(t, "cores", between(t, 1, 2));
    for (const pto_param *param = t->kernel->params; param->name; param++) {
        int choices = 0;
        while (param->choices && param->choices[choices])
            choices++;
        if (!strcmp(param->name, "round"))
            continue; /* it depends on the dtypes */
        if (param->type == PTO_PARAM_BOOL)
            set(t, param->name, coin(t));
        else if (choices)
            set_text(t, param->name, param->choices[between(t, 0, choices - 1)]);
    }
}

static int64_t from_environment(const char *name, int64_t if_absent)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : if_absent;
}

static trial make_trial(const pto_kernel *kernel, int64_t round)
{
    static const char *const changes[] = {"", "", "cube_cores=2", "cube_cores=5",
                                          "buffers.ub_kib=128"};
    trial t = {pto_mix64((uint64_t)from_environment("PTOSIM_SEED", 1)) + (uint64_t)round, kernel};
    for (const char *letter = kernel->name; *letter; letter++)
        t.random = pto_mix64(t.random + (uint64_t)*letter);
    t.chip_name = pto_chip_names[between(&t, 0, 3)];
    t.chip_change = changes[between(&t, 0, PTO_COUNT_OF(changes) - 1)];
    t.chip = test_chip(t.chip_name, t.chip_change);
    snprintf(t.command, sizeof t.command, "%s", kernel->name);
    t.dtype = PTO_FP16;
    if (round % 3)
        choose_dtype(&t);
    choose_args(&t);
    return t;
}

/* If it fails, this prints the command that repeats it. */
static bool passes(const trial *t)
{
    test_run run = test_try_kernel(t->command, &t->chip, &(pto_run_options){.threads = 1});
    const pto_result *result = &run.result;
    bool checked = result->golden == PTO_GOLDEN_PASS || named(t, " stream ");
    const char *trouble = run.status != PTO_OK     ? run.error.message
                          : result->faults.count   ? result->faults.items[0].message
                          : result->warnings.count ? result->warnings.items[0].message
                          : checked                ? NULL
                                                   : "no golden reference";
    if (trouble)
        printf("ptosim run %s --chip %s%s%s\n    %s\n", t->command, t->chip_name,
               *t->chip_change ? " --set " : "", t->chip_change, trouble);
    test_run_free(&run);
    return !trouble;
}

static bool uses_cube(const trial *t)
{
    return param_of(t, "m") || named(t, " attention transformer_layer conv2d conv ");
}

static int failures(bool on_cube, int64_t rounds)
{
    int count = 0;
    for (size_t i = 0; pto_kernel_at(i); i++) {
        if (uses_cube(&(trial){.kernel = pto_kernel_at(i)}) != on_cube)
            continue;
        for (int64_t round = 0; round < from_environment("PTOSIM_ROUNDS", rounds); round++) {
            trial t = make_trial(pto_kernel_at(i), round);
            count += !passes(&t);
        }
    }
    return count;
}

TEST(kernel_properties, vector_kernels_match_their_references)
{
    CHECK_EQ(failures(false, 9), 0);
}

TEST(kernel_properties, cube_kernels_match_their_references)
{
    CHECK_EQ(failures(true, 21), 0);
}

/* Makes a transfer of the first tensor stop one column short. */
static bool lose_a_column(pto_instr *instr, pto_operands *operands)
{
    if (!instr->window || instr->window->tensor != 0 || !instr->tile_count)
        return false;
    operands->tile[0].valid_cols--;
    operands->window.size[operands->window.rank - 1]--;
    return true;
}

/* For the kernels that load nothing, or only indices, whose loss is a fault before it is an error.
 */
static bool fill_too_little(pto_instr *instr, pto_operands *operands)
{
    if (instr->op != PTO_TEXPANDS && instr->op != PTO_TCI && instr->op != PTO_TANDS)
        return false;
    operands->tile[0].valid_cols--;
    return true;
}

/* The lost element need not matter, as when a gather skips it, so a kernel has several tries. */
TEST(kernel_properties, a_planted_error_fails_every_kernel)
{
    for (size_t i = 0; pto_kernel_at(i); i++) {
        bool caught = !strcmp(pto_kernel_at(i)->name, "stream"); /* which has no result */
        for (int64_t round = 0; round < 12 && !caught; round++) {
            trial t = make_trial(pto_kernel_at(i), round);
            caught = test_golden_rejects(t.command, &t.chip, lose_a_column) ||
                     test_golden_rejects(t.command, &t.chip, fill_too_little);
        }
        CHECK_THAT(caught, "%s never noticed", pto_kernel_at(i)->name);
    }
}
