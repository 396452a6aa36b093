/* Operands are drawn from what the form allows, and drawn again until pto_prepare accepts them. */
#include "tests/support/isa/sample.h"

#include "isa/patches.h"
#include "isa/print.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_DRAWS = 5000, GUARD_BYTES = 512, TABLE_ROWS = 9 };

const pto_limits sample_limits = {.buffer_bytes = {SPACE_BYTES, SPACE_BYTES, SPACE_BYTES,
                                                   SPACE_BYTES, SPACE_BYTES, SPACE_BYTES,
                                                   SPACE_BYTES},
                                  .repeat_bytes = 256,
                                  .event_ids = 8,
                                  .cross_ids = 16,
                                  .max_matmul_extent = 4095,
                                  .max_l1_gap_blocks = 255};

void sample_paths(const pto_simd *paths[4])
{
    static const char *const names[] = {"avx512", "avx2", "portable"};
    pto_error error;
    for (size_t i = 0; i < PTO_COUNT_OF(names); i++)
        paths += pto_simd_select(names[i], paths, &error) == PTO_OK;
    *paths = NULL;
}

int64_t sample_tile_offset(const pto_tile *tile, int64_t row, int64_t col)
{
    int64_t size = pto_dtype_bits(tile->dtype) / 8, pitch = tile->pitch;
    int64_t w = tile->buffer == PTO_L0C ? 16 : 32 / size;
    int64_t position[] = {[PTO_ND] = row * pitch + col,
                          [PTO_DN] = col * pitch + row,
                          [PTO_NZ] = col / w * pitch * w + row * w + col % w,
                          [PTO_ZN] = row / w * pitch * w + col * w + row % w,
                          [PTO_ZZ] =
                              row / 16 * pitch * 16 + col / w * 16 * w + row % 16 * w + col % w};
    return tile->addr + position[tile->layout] * size;
}

int64_t sample_window_offset(const pto_window *window, int64_t row, int64_t col)
{
    int64_t position = col * window->stride[window->rank - 1];
    for (int axis = window->rank - 2; axis >= 0; row /= window->size[axis--])
        position += row % window->size[axis] * window->stride[axis];
    return window->offset_bytes + position * pto_dtype_bits(window->dtype) / 8;
}

pto_status sample_prepare(pto_instr *instr, pto_operands *storage, pto_error *error)
{
    static const pto_tensor tensor = {"g", PTO_UINT8,     PTO_INOUT,
                                      1,   {SPACE_BYTES}, .bytes = SPACE_BYTES};
    pto_core_kind core =
        instr->tile_count ? pto_buffer_core(instr->tile[0].buffer) : PTO_VECTOR_CORE;
    return pto_prepare(instr, storage, &(pto_target){&sample_limits, core, &tensor, 1}, error);
}

pto_status sample_execute(const pto_instr *instr, const pto_simd *simd, sample_memory *memory,
                          pto_error *error)
{
    pto_core_bytes core = {.simd = simd};
    for (int buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        core.buffer[buffer] = memory->space[buffer];
    pto_status status =
        pto_execute(instr, &core, (uint8_t *[]){memory->space[GLOBAL_SPACE]}, error);
    free(core.copies.data);
    free(core.scratch.data);
    return status;
}

void sample_copy(const isa_sample *sample, sample_memory *to)
{
    for (int space = 0; space < SPACE_COUNT; space++)
        memcpy(to->space[space], sample->memory.space[space], sample->used_bytes[space]);
}

static int32_t draw(isa_sample *s, int64_t low, int64_t high)
{
    return (int32_t)test_random(&s->random, low, high);
}

static uint8_t draw_bit(isa_sample *s, uint32_t mask)
{
    for (;;) {
        int bit = draw(s, 0, 31);
        if (mask & PTO_BIT(bit))
            return (uint8_t)bit;
    }
}

static uint8_t draw_dtype(isa_sample *s, uint32_t mask)
{
    return draw_bit(s, mask & PTO_DTYPES_ENCODED & PTO_DTYPES_WHOLE_BYTES);
}

static void draw_kinds(isa_sample *s)
{
    const pto_op_info *info = &pto_ops[s->instr.op];
    uint8_t lead = draw_dtype(s, info->dtypes);
    s->instr.tile_count = (uint8_t)draw(s, info->form->min_tiles, info->form->max_tiles);
    for (int i = 0; i < s->instr.tile_count; i++) {
        const pto_operand *operand = &info->form->operand[i];
        pto_tile *tile = &s->operands.tile[i];
        tile->buffer = draw_bit(s, operand->buffers & (PTO_BIT(PTO_BUFFER_COUNT) - 1));
        tile->layout = draw_bit(s, operand->layouts);
        if (tile->buffer > PTO_L1 && tile->layout != PTO_ND)
            tile->layout = pto_default_layout(tile->buffer);
        bool follows = !operand->dtypes || (operand->dtypes & PTO_BIT(lead) && draw(s, 0, 1));
        tile->dtype = follows ? lead : draw_dtype(s, operand->dtypes);
        if (tile->buffer == PTO_L0C)
            tile->dtype = draw(s, 0, 1) ? PTO_FP32 : PTO_INT32;
        if (operand->buffers == PTO_BIT(PTO_FB))
            tile->dtype = PTO_UINT64;
        tile->pad = (uint8_t)draw(s, 0, PTO_PAD_COUNT - 1);
    }
    s->operands.window.dtype = lead;
}

static void draw_fields(isa_sample *s)
{
    pto_instr *instr = &s->instr;
    const pto_form *form = pto_form_of(instr);
    for (pto_field field = PTO_FIELD_MODE; field < PTO_BYTE_FIELD_COUNT; field++) {
        const char *const *choices =
            field == PTO_FIELD_MODE ? form->modes : pto_fields[field].choices;
        int count = 0;
        while (form->fields & PTO_BIT(field) && choices[count])
            count++;
        if (count && (field <= PTO_FIELD_SATURATE || field == PTO_FIELD_REVERSED || !draw(s, 0, 2)))
            ((uint8_t *)instr)[pto_fields[field].offset] = (uint8_t)draw(s, 0, count - 1);
    }
    if (form->fields & PTO_HAS(SCALE))
        instr->scalar.real = draw(s, 0, 1) * draw(s, 1, 24) / 8.0;
    else if (form->fields & PTO_HAS(SCALAR) && pto_dtype_is_float(pto_instr_dtype(instr)))
        instr->scalar.real = draw(s, -24, 24) / 8.0;
    else if (form->fields & PTO_HAS(SCALAR))
        instr->scalar.integer = draw(s, -9, 9);
}

static void set_valid(pto_tile *tile, int64_t rows, int64_t cols)
{
    *tile = pto_with_valid(*tile, (int32_t)rows, (int32_t)cols);
}

static void draw_patches(isa_sample *s, int32_t channels)
{
    static const int64_t ranges[][2] = {{1, 9}, {1, 3}, {1, 3}, {1, 2}, {0, 2}, {0, 2}};
    pto_instr *instr = &s->instr;
    pto_tile *tile = s->operands.tile;
    instr->list_count = PTO_PATCH_ENTRIES;
    for (int i = 0; i < PTO_PATCH_ENTRIES; i++)
        s->list[i] = draw(s, ranges[i / 2][0], ranges[i / 2][1]);
    int32_t block = 256 / pto_dtype_bits(tile->dtype), rows = draw(s, 1, 40), cols = draw(s, 1, 90);
    instr->row = draw(s, 0, 1) * draw(s, 0, 20);
    instr->col = draw(s, 0, 6) * block;
    set_valid(&tile[1], s->list[0] * s->list[1], channels % 50 + 1);
    set_valid(tile, tile->buffer == PTO_L0A ? rows : cols, tile->buffer == PTO_L0A ? cols : rows);
}

/* Sets the valid regions that are not rows x cols, and the fields that go with them. */
static void draw_shapes(isa_sample *s, int32_t rows, int32_t cols)
{
    pto_instr *instr = &s->instr;
    pto_tile *tile = s->operands.tile;
    int32_t record_cols = 64 / pto_dtype_bits(tile->dtype), larger = instr->op == PTO_TEXTRACT;
    if (pto_form_of(instr)->cost_class == PTO_COST_MATMUL) {
        int32_t m = instr->op >= PTO_TGEMV ? 1 : rows, n = draw(s, 1, 50);
        set_valid(&tile[0], m, n), set_valid(&tile[1], m, cols), set_valid(&tile[2], cols, n),
            set_valid(&tile[3], 1, n);
    }
    switch (instr->op) {
    case PTO_TEXTRACT:
    case PTO_TINSERT:
        instr->row = draw(s, 0, 1) * (tile->buffer == PTO_UB ? draw(s, 1, 5) : 32);
        instr->col = draw(s, 0, 1) * (tile->buffer == PTO_UB ? draw(s, 1, 40) : 32);
        set_valid(&tile[larger], rows + instr->row, cols + instr->col);
        set_valid(&tile[2], 1, cols + instr->col);
        break;
    case PTO_TMOV:
    case PTO_TFILLPAD:
    case PTO_TPARTADD ... PTO_TPARTARGMIN:
        set_valid(&tile[draw(s, 1, PTO_MIN(instr->tile_count - 1, 2))], draw(s, 1, rows),
                  draw(s, 1, cols));
        break;
    case PTO_TTRANS:
        set_valid(tile, cols, rows);
        break;
    case PTO_TCONCAT:
        set_valid(&tile[2], rows, draw(s, 1, 40));
        set_valid(tile, rows, cols + tile[2].valid_cols);
        break;
    case PTO_TTRI:
        instr->col = draw(s, -rows - 1, cols + 1);
        break;
    case PTO_TGETVAL:
    case PTO_TSETVAL:
        instr->row = draw(s, 0, rows - 1), instr->col = draw(s, 0, cols - 1);
        break;
    case PTO_MGATHER:
    case PTO_MSCATTER:
        set_valid(&tile[1], 1, rows);
        instr->list_count = (uint32_t)rows;
        for (int i = 0; i < rows; i++)
            s->list[i] = draw(s, 0, TABLE_ROWS - 1);
        break;
    case PTO_CHECK_INDEX:
        instr->col = draw(s, 1, INT32_MAX);
        break;
    case PTO_THISTOGRAM:
        set_valid(tile, rows, 256);
        break;
    case PTO_TRANDOM:
        instr->list_count = 6;
        for (int i = 0; i < 6; i++)
            s->list[i] =
                draw(s, 0, 1) ? UINT32_MAX - draw(s, 0, 1) : test_random(&s->random, 0, UINT32_MAX);
        break;
    case PTO_TSORT32:
        set_valid(tile, rows, cols * record_cols);
        set_valid(&tile[2], draw(s, 0, 1) ? rows : 1, cols);
        break;
    case PTO_TMRGSORT:
        for (int i = 0; i < instr->tile_count; i++)
            set_valid(&tile[i], rows, record_cols * (i ? draw(s, 0, 40) : draw(s, 1, 120)));
        break;
    case PTO_TMRGSORT_RUNS:
        instr->col = draw(s, 1, 40);
        set_valid(tile, rows, cols * record_cols), set_valid(&tile[1], rows, cols * record_cols);
        break;
    case PTO_TIMG2COL:
        draw_patches(s, cols);
        break;
    case PTO_TROWEXPANDADD ... PTO_TROWEXPANDEXPDIF:
        set_valid(&tile[2], rows, draw(s, 0, 2) ? 1 : 4 * record_cols);
        break;
    default:
        break;
    }
}

static void draw_window(isa_sample *s, int32_t rows, int32_t cols)
{
    pto_window *window = &s->operands.window;
    const pto_tile *tile = s->operands.tile;
    pto_dtype dtype = s->instr.tile_count && tile->buffer != PTO_L0C ? tile->dtype : window->dtype;
    int64_t offset = draw(s, 64, 99), pitch = cols + draw(s, 0, 1) * draw(s, 1, 600);
    s->instr.window = window;
    if (!s->instr.tile_count) {
        *window = pto_window_2d(0, dtype, offset, 1, 1, 1);
    } else if (pto_is_indexed(&s->instr)) {
        *window = pto_window_2d(0, dtype, offset, TABLE_ROWS, cols, pitch);
    } else if (pto_is_column_major(tile->layout)) {
        *window =
            pto_window_transposed(pto_window_2d(0, dtype, offset, cols, rows, rows + pitch - cols));
    } else if (rows % 2) {
        *window = pto_window_2d(0, dtype, offset, rows, cols, pitch);
    } else {
        *window = (pto_window){0,
                               dtype,
                               3,
                               pto_dtype_bytes(dtype, offset),
                               {2, rows / 2, cols},
                               {pitch, 2 * pitch, 1}};
    }
}

/* Gives each tile some storage beyond its valid region, and an address with guard bytes around. */
static bool place(isa_sample *s)
{
    memset(s->used_bytes, 0, sizeof s->used_bytes);
    bool dense = draw(s, 0, 2) == 0;
    for (int i = 0; i < s->instr.tile_count; i++) {
        pto_tile *tile = &s->operands.tile[i], asked = *tile;
        uint32_t *used = &s->used_bytes[tile->buffer];
        *tile = pto_tile_at(tile->buffer, *used + GUARD_BYTES, tile->dtype, tile->layout,
                            asked.valid_rows + (dense ? 0 : draw(s, 0, 3)),
                            asked.valid_cols + (dense ? 0 : draw(s, 0, 40)));
        set_valid(tile, asked.valid_rows, asked.valid_cols);
        tile->pad = asked.pad;
        *used =
            (uint32_t)pto_round_up(tile->addr + pto_tile_bytes(tile), GUARD_BYTES) + GUARD_BYTES;
        if (*used > SPACE_BYTES)
            return false;
    }
    return true;
}

static bool draw_instruction(isa_sample *s, pto_op op, pto_error *error)
{
    memset(&s->operands, 0, sizeof s->operands);
    s->instr = (pto_instr){
        .op = op, .tile = s->operands.tile, .list = s->list, .list_count = pto_ops[op].form->asks};
    s->list[0] = 0;
    /* Long rows cross the strips that value functions work in; whole blocks make tiles dense. */
    int size = draw(s, 0, 9);
    int32_t rows = size == 0 ? draw(s, 1, 2) : draw(s, 1, size == 1 ? 64 : 18);
    int32_t cols = size == 0 ? draw(s, 1000, 1200) : size < 4 ? 32 * draw(s, 1, 2) : draw(s, 1, 70);
    draw_kinds(s);
    draw_fields(s);
    for (int i = 0; i < PTO_MAX_TILES; i++)
        set_valid(&s->operands.tile[i], rows, cols);
    draw_shapes(s, rows, cols);
    if (pto_ops[op].form->window_access)
        draw_window(s, rows, cols);
    if (!place(s) || sample_prepare(&s->instr, &s->operands, error) != PTO_OK)
        return false;
    if (s->instr.box)
        s->used_bytes[GLOBAL_SPACE] =
            (uint32_t)PTO_MIN(pto_round_up(s->instr.box->end_bytes, 8) + GUARD_BYTES, SPACE_BYTES);
    return true;
}

/* Small multiples of 1/8, with many ties. Factors are mostly 1 or -1, so products stay in range. */
static void fill_tame(isa_sample *s, pto_dtype dtype, uint8_t *bytes, int64_t count)
{
    uint64_t codes[64];
    bool factors = strstr(pto_ops[s->instr.op].name, "PROD") && pto_dtype_is_float(dtype);
    for (int i = 0; i < 64; i++) {
        double value = !factors ? i - 32 : i == 0 ? 16 : i == 1 ? 4 : i % 2 ? 8 : -8;
        codes[i] =
            pto_encode(dtype, pto_dtype_is_float(dtype) ? value / 8 : value, PTO_ROUND_RINT, false);
    }
    for (int64_t i = 0; i < count; i++)
        pto_store_bits(dtype, bytes, i, codes[draw(s, 0, 63)]);
}

static void put(isa_sample *s, int tile, int64_t row, int64_t col, uint64_t bits)
{
    const pto_tile *t = &s->instr.tile[tile];
    pto_store_bits(t->dtype, s->memory.space[t->buffer] + sample_tile_offset(t, row, col), 0, bits);
}

static void fill_positions(isa_sample *s)
{
    const pto_instr *instr = &s->instr;
    const pto_tile *table = &instr->tile[instr->op == PTO_TGATHER || instr->op == PTO_TGATHERB];
    for (int row = 0; row < instr->tile[2].valid_rows; row++)
        for (int col = 0; col < instr->tile[2].valid_cols; col++)
            put(s, 2, row, col,
                instr->op == PTO_TGATHERB
                    ? (uint64_t)draw(s, 0, pto_tile_bytes(table) / 32 - 1) * 32
                    : (uint64_t)draw(s, 0, table->rows * table->cols - 1));
}

/* Descending scores with many ties, which start again every `run` records. */
static void fill_sorted(isa_sample *s, int tile, int run)
{
    const pto_tile *t = &s->instr.tile[tile];
    int record_cols = 64 / pto_dtype_bits(t->dtype), score = 0;
    for (int row = 0; row < t->valid_rows; row++) {
        for (int i = 0; i < t->valid_cols / record_cols; i++) {
            score = i % run ? score - draw(s, 0, 1) : draw(s, 0, 9);
            put(s, tile, row, i * record_cols, pto_encode(t->dtype, score, PTO_ROUND_RINT, false));
        }
    }
}

/* Operands that must hold something particular. */
static void fill_special(isa_sample *s)
{
    const pto_instr *instr = &s->instr;
    const pto_tile *last = &instr->tile[PTO_MAX(instr->tile_count - 1, 0)];
    if (instr->op == PTO_TGATHER || instr->op == PTO_TGATHERB || instr->op == PTO_TSCATTER ||
        instr->op == PTO_TSCATTER_INTO)
        fill_positions(s);
    for (int i = 1;
         i < instr->tile_count && (instr->op == PTO_TMRGSORT || instr->op == PTO_TMRGSORT_RUNS);
         i++)
        fill_sorted(s, i, instr->col ? instr->col : INT32_MAX);
    for (int i = 0; instr->op == PTO_CHECK_INDEX && i < last->valid_rows * last->valid_cols; i++)
        put(s, 0, i / last->valid_cols, i % last->valid_cols,
            (uint64_t)(i ? draw(s, 0, instr->col - 1) : instr->col - 1));
    for (uint32_t i = 0; pto_is_indexed(instr) && i < instr->list_count; i++)
        put(s, 1, 0, i, (uint64_t)s->list[i]);
    for (int col = 0; instr->tile_count > 1 && last->buffer == PTO_FB && col < last->cols; col++)
        put(s, instr->tile_count - 1, 0, col,
            pto_encode(PTO_FP32, draw(s, 1, 24) / 8.0, PTO_ROUND_RINT, false));
    for (int row = 0;
         instr->op == PTO_THISTOGRAM && instr->tile_count > 2 && row < last->valid_rows; row++)
        put(s, 2, row, 0, draw(s, 0, 1) ? 0 : 255);
    if (instr->op == PTO_LOAD_SCALAR)
        s->list[0] = (int64_t)pto_load_bits(
            instr->window->dtype, s->memory.space[GLOBAL_SPACE] + instr->window->offset_bytes, 0);
    if (instr->op == PTO_TGETVAL)
        s->list[0] = (int64_t)pto_load_bits(
            last->dtype, s->memory.space[PTO_UB] + sample_tile_offset(last, instr->row, instr->col),
            0);
}

static void fill(isa_sample *s, bool wild)
{
    const pto_instr *instr = &s->instr;
    for (int space = 0; space < SPACE_COUNT; space++)
        for (uint32_t word = 0; word < s->used_bytes[space] / 8; word++)
            pto_store_bits(PTO_UINT64, s->memory.space[space], word, pto_mix64(++s->random));
    for (int i = 0; !wild && i < instr->tile_count; i++) {
        const pto_tile *tile = &instr->tile[i];
        fill_tame(s, tile->dtype, s->memory.space[tile->buffer] + tile->addr,
                  pto_tile_bytes(tile) * 8 / pto_dtype_bits(tile->dtype));
    }
    if (!wild && instr->window)
        fill_tame(s, instr->window->dtype, s->memory.space[GLOBAL_SPACE],
                  instr->box->end_bytes * 8 / pto_dtype_bits(instr->window->dtype));
    fill_special(s);
}

isa_sample *sample_make(pto_op op, uint64_t seed, bool wild)
{
    static isa_sample sample;
    pto_error error = {0};
    sample.random = pto_mix64(seed * PTO_OP_COUNT + op);
    for (int draws = 0; !draw_instruction(&sample, op, &error); draws++)
        CHECK_THAT(draws < MAX_DRAWS, "found no legal %s: %s", pto_ops[op].name, error.message);
    fill(&sample, wild);
    pto_text text = {0};
    pto_print_instr(&text, &sample.instr, NULL, 0);
    snprintf(sample.text, sizeof sample.text, "%s", pto_text_str(&text));
    pto_text_free(&text);
    return &sample;
}
