/* Types: reading, comparing and printing them. */
#include "traces/pto/reader.h"

#include <stdio.h>

const char *const pto_ir_locations[] = {
    [PTO_UB] = "vec",  [PTO_L1] = "mat",  [PTO_L0A] = "left",   [PTO_L0B] = "right",
    [PTO_L0C] = "acc", [PTO_BT] = "bias", [PTO_FB] = "scaling", NULL};

static const char *const element_names[] = {"f32",  "bf16", "f16",  "index", "i32",  "i64",  "i8",
                                            "i16",  "i1",   "ui8",  "ui16",  "ui32", "ui64", "si8",
                                            "si16", "si32", "si64", "f64",   NULL};
static const uint8_t element_dtypes[] = {PTO_FP32,   PTO_BF16,   PTO_FP16,   PTO_INT64, PTO_INT32,
                                         PTO_INT64,  PTO_INT8,   PTO_INT16,  PTO_BOOL,  PTO_UINT8,
                                         PTO_UINT16, PTO_UINT32, PTO_UINT64, PTO_INT8,  PTO_INT16,
                                         PTO_INT32,  PTO_INT64,  PTO_FP64};
enum { INDEX_ELEMENT = 3 };

typedef enum { NO_BOXES, ROW_MAJOR, COL_MAJOR } ordering;
static const char *const ordering_names[] = {"none_box", "row_major", "col_major", NULL};
static const struct {
    ordering outer, inner;
} orderings[PTO_LAYOUT_COUNT] = {[PTO_ND] = {ROW_MAJOR, NO_BOXES},
                                 [PTO_DN] = {COL_MAJOR, NO_BOXES},
                                 [PTO_NZ] = {COL_MAJOR, ROW_MAJOR},
                                 [PTO_ZZ] = {ROW_MAJOR, ROW_MAJOR},
                                 [PTO_ZN] = {ROW_MAJOR, COL_MAJOR}};

static int read_choice(pto_lexer *lexer, const char *what, const char *const *choices)
{
    return pto_lex_choice(lexer, what, pto_lex_word(lexer, what), choices);
}

static pto_ir_type read_element(pto_lexer *lexer)
{
    if (!pto_lex_peek(lexer).length)
        pto_lex_unexpected(lexer, "a type");
    if (pto_lex_take_word(lexer, "vector<4xi16>")) /* the counts of a merge, in one register */
        return pto_ir_scalar_type(PTO_UINT64);
    int element = read_choice(lexer, "type", element_names);
    return (pto_ir_type){.dtype = element_dtypes[element], .is_index = element == INDEX_ELEMENT};
}

static pto_ir_type read_pointer(pto_lexer *lexer)
{
    pto_ir_type type = {.kind = PTO_IR_POINTER, .dtype = read_element(lexer).dtype};
    if (pto_lex_take(lexer, ',')) {
        if (*lexer->at == '#') {
            pto_lex_name(lexer, '#');
            pto_lex_expect(lexer, '<');
            pto_lex_expect_word(lexer, "gm");
            pto_lex_expect(lexer, '>');
        } else {
            pto_lex_expect_word(lexer, "gm");
        }
    }
    return type;
}

static bool at_extent(const pto_lexer *lexer)
{
    return *lexer->at == '?' || (*lexer->at >= '0' && *lexer->at <= '9');
}

/* The operands decide a view's sizes, and in the oldest files even its rank. */
static pto_ir_type read_view(pto_lexer *lexer, pto_ir_kind kind)
{
    pto_ir_type type = {.kind = kind};
    for (; at_extent(lexer); type.rank++) {
        if (type.rank == PTO_MAX_RANK)
            pto_lex_fail(lexer, lexer->at, "a view has at most %d dimensions", PTO_MAX_RANK);
        pto_lex_extent(lexer, PTO_MAX_TENSOR_BYTES);
        pto_lex_expect(lexer, 'x');
    }
    type.dtype = read_element(lexer).dtype;
    return type;
}

typedef enum {
    KEY_LOC,
    KEY_DTYPE,
    KEY_ROWS,
    KEY_COLS,
    KEY_V_ROW,
    KEY_V_COL,
    KEY_BLAYOUT,
    KEY_SLAYOUT,
    KEY_FRACTAL,
    KEY_PAD,
    KEY_COMPACT,
    KEY_VALID,
    KEY_COUNT
} tile_key;
static const char *const key_names[] = {"loc",     "dtype",   "rows",    "cols",    "v_row",
                                        "v_col",   "blayout", "slayout", "fractal", "pad",
                                        "compact", "valid",   NULL};
enum { UNSET = -2 };

static int32_t read_extent(pto_lexer *lexer)
{
    return (int32_t)pto_lex_extent(lexer, PTO_MAX_TILE_EXTENT - 1);
}

static void read_pair(pto_lexer *lexer, int32_t *pair)
{
    pair[0] = read_extent(lexer);
    pto_lex_expect(lexer, 'x');
    pair[1] = read_extent(lexer);
}

static void read_tile_entry(pto_lexer *lexer, tile_key key, int32_t *entry)
{
    if (key == KEY_LOC)
        entry[key] = read_choice(lexer, "location", pto_ir_locations);
    else if (key == KEY_DTYPE)
        entry[key] = read_element(lexer).dtype;
    else if (key == KEY_BLAYOUT || key == KEY_SLAYOUT)
        entry[key] = read_choice(lexer, "layout", ordering_names);
    else if (key == KEY_PAD || key == KEY_COMPACT)
        entry[key] = (int32_t)pto_lex_integer(lexer, key_names[key], 0, key == KEY_PAD ? 3 : 2);
    else if (key == KEY_VALID)
        read_pair(lexer, &entry[KEY_V_ROW]);
    else
        entry[key] = read_extent(lexer);
}

static pto_layout layout_of(pto_lexer *lexer, const char *at, const int32_t *entry)
{
    if (entry[KEY_LOC] == PTO_L0A && entry[KEY_SLAYOUT] == ROW_MAJOR)
        return PTO_ZZ;
    for (pto_layout layout = 0; layout < PTO_LAYOUT_COUNT; layout++)
        if ((int32_t)orderings[layout].outer == entry[KEY_BLAYOUT] &&
            (int32_t)orderings[layout].inner == entry[KEY_SLAYOUT])
            /* These three buffers hold one layout, which a short type need not spell out. */
            return layout == PTO_ND && entry[KEY_LOC] >= PTO_L0A && entry[KEY_LOC] <= PTO_L0C
                       ? pto_default_layout(entry[KEY_LOC])
                       : layout;
    pto_lex_fail(lexer, at, "no tile has blayout=%s with slayout=%s",
                 ordering_names[entry[KEY_BLAYOUT]], ordering_names[entry[KEY_SLAYOUT]]);
}

static pto_ir_type make_tile(pto_lexer *lexer, const char *at, int32_t *entry)
{
    for (tile_key key = KEY_LOC; key <= KEY_COLS; key++)
        if (entry[key] < (key < KEY_ROWS ? 0 : 1))
            pto_lex_fail(lexer, at, "a tile type needs '%s'%s", key_names[key],
                         key < KEY_ROWS ? "" : ", as a number above 0");
    for (int axis = 0; axis < 2; axis++) {
        if (entry[KEY_V_ROW + axis] == UNSET)
            entry[KEY_V_ROW + axis] = entry[KEY_ROWS + axis];
        if (entry[KEY_V_ROW + axis] > entry[KEY_ROWS + axis])
            pto_lex_fail(lexer, at, "the valid size %d is above the tile's %d %s",
                         entry[KEY_V_ROW + axis], entry[KEY_ROWS + axis],
                         key_names[KEY_ROWS + axis]);
    }
    if (entry[KEY_FRACTAL] != 512 && entry[KEY_FRACTAL] != 1024 && entry[KEY_FRACTAL] != 32)
        pto_lex_fail(lexer, at, "fractal must be 512, 1024 or 32");
    pto_layout layout = layout_of(lexer, at, entry);
    pto_tile tile =
        pto_tile_at(entry[KEY_LOC], 0, entry[KEY_DTYPE], layout, entry[KEY_ROWS], entry[KEY_COLS]);
    if (layout == PTO_ND || layout == PTO_DN) {
        tile.rows = entry[KEY_ROWS];
        tile.cols = entry[KEY_COLS];
        tile.pitch = layout == PTO_ND ? tile.cols : tile.rows;
    }
    tile.valid_rows = entry[KEY_V_ROW];
    tile.valid_cols = entry[KEY_V_COL];
    tile.pad = (uint8_t)entry[KEY_PAD];
    return (pto_ir_type){
        .kind = PTO_IR_TILE, .dtype = tile.dtype, .compact = entry[KEY_COMPACT] == 1, .tile = tile};
}

static pto_ir_type read_tile(pto_lexer *lexer, const char *at)
{
    int32_t entry[KEY_COUNT] = {UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, ROW_MAJOR, NO_BOXES, 512};
    pto_word first = pto_lex_word(lexer, "a tile's location");
    if (pto_lex_take(lexer, '=')) {
        read_tile_entry(lexer, pto_lex_choice(lexer, "tile key", first, key_names), entry);
    } else {
        entry[KEY_LOC] = pto_lex_choice(lexer, "location", first, pto_ir_locations);
        pto_lex_expect(lexer, ',');
        read_pair(lexer, &entry[KEY_ROWS]);
        pto_lex_expect(lexer, 'x');
        read_tile_entry(lexer, KEY_DTYPE, entry);
    }
    while (pto_lex_take(lexer, ',')) {
        tile_key key = read_choice(lexer, "tile key", key_names);
        pto_lex_expect(lexer, '=');
        read_tile_entry(lexer, key, entry);
    }
    return make_tile(lexer, at, entry);
}

static pto_ir_kind kind_named(pto_reader *reader, pto_word name)
{
    static const char *const names[] = {"!pto.tile_buf",    "!pto.partition_tensor_view",
                                        "!pto.tensor_view", "!pto.ptr",
                                        "!pto.tile_view",   NULL};
    static const uint8_t kinds[] = {PTO_IR_TILE, PTO_IR_PARTITION, PTO_IR_VIEW, PTO_IR_POINTER,
                                    PTO_IR_PARTITION};
    return kinds[pto_lex_choice(&reader->lexer, "type", name, names)];
}

pto_ir_type pto_read_type(pto_reader *reader, pto_want expected)
{
    pto_lexer *lexer = &reader->lexer;
    const char *at = lexer->at;
    pto_ir_type type;
    pto_ir_kind kind = expected <= PTO_WANT_TILE ? (pto_ir_kind)expected : PTO_IR_SCALAR;
    if (*at == '!') {
        pto_word name = pto_lex_name(lexer, '!');
        const pto_binding *alias = *lexer->at == '<' ? NULL : pto_read_find(reader, name);
        kind = alias ? PTO_IR_SCALAR : kind_named(reader, name);
        if (alias)
            type = reader->type_aliases.items[alias->first];
    } else if (*at != '<' || kind == PTO_IR_SCALAR) {
        type = read_element(lexer);
        kind = PTO_IR_SCALAR;
    }
    if (kind != PTO_IR_SCALAR) {
        pto_lex_expect(lexer, '<');
        type = kind == PTO_IR_TILE      ? read_tile(lexer, at)
               : kind == PTO_IR_POINTER ? read_pointer(lexer)
                                        : read_view(lexer, kind);
        pto_lex_expect(lexer, '>');
    }
    pto_read_require(reader, at, &type, expected);
    return type;
}

void pto_read_require(pto_reader *reader, const char *at, const pto_ir_type *type, pto_want want)
{
    static const char *const wanted[] = {"a scalar",         "a pointer", "a tensor view",
                                         "a partition view", "a tile",    "an integer",
                                         "a float",          "an i1"};
    bool scalar = type->kind == PTO_IR_SCALAR, real = pto_dtype_is_float(type->dtype);
    bool suits = want == PTO_WANT_INTEGER ? scalar && !real
                 : want == PTO_WANT_REAL  ? scalar && real
                 : want == PTO_WANT_BIT   ? scalar && type->dtype == PTO_BOOL
                                          : want == PTO_WANT_ANY || type->kind == want;
    if (!suits)
        PTO_READ_FAIL(reader, at, "type mismatch: %.*s needs %s here, not %s", PTO_WORD(reader->op),
                      wanted[want], pto_ir_print_type(type).text);
}

bool pto_ir_same_type(const pto_ir_type *a, const pto_ir_type *b)
{
    return a->kind == b->kind && a->dtype == b->dtype && a->is_index == b->is_index &&
           a->compact == b->compact && memcmp(&a->tile, &b->tile, sizeof a->tile) == 0 &&
           (a->rank == b->rank || (a->kind == PTO_IR_VIEW && (a->rank == 1 || b->rank == 1)));
}

static const char *extent_text(int32_t extent, char text[static 16])
{
    snprintf(text, 16, "%d", extent);
    return extent == PTO_IR_DYNAMIC ? "?" : text;
}

pto_ir_type_text pto_ir_print_type(const pto_ir_type *type)
{
    size_t element = 0;
    while (element_dtypes[element] != type->dtype || (element == INDEX_ELEMENT) != type->is_index)
        element++;
    const char *name = element_names[element];
    const pto_tile *tile = &type->tile;
    pto_ir_type_text out;
    char rows[16], cols[16];
    if (type->kind == PTO_IR_SCALAR)
        snprintf(out.text, sizeof out.text, "%s", name);
    else if (type->kind == PTO_IR_POINTER)
        snprintf(out.text, sizeof out.text, "!pto.ptr<%s>", name);
    else if (type->kind != PTO_IR_TILE)
        snprintf(out.text, sizeof out.text, "!pto.%stensor_view<%.*s%s>",
                 type->kind == PTO_IR_VIEW ? "" : "partition_", 2 * type->rank, "?x?x?x?x?x", name);
    else
        snprintf(out.text, sizeof out.text,
                 "!pto.tile_buf<%s, %dx%dx%s, valid=%sx%s, blayout=%s, slayout=%s, pad=%d%s>",
                 pto_ir_locations[tile->buffer], tile->rows, tile->cols, name,
                 extent_text(tile->valid_rows, rows), extent_text(tile->valid_cols, cols),
                 ordering_names[orderings[tile->layout].outer],
                 ordering_names[orderings[tile->layout].inner], tile->pad,
                 type->compact ? ", compact=1" : "");
    return out;
}
