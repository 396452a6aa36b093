/* The undefined part of an operand is a list of rectangles of elements, its holes. Each kind of
 * instruction moves or stretches the holes of its sources into those of its result. */
#include "sim/check/undefined.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ENDLESS = 2 * PTO_MAX_TILE_EXTENT, MERGE_REACH = 4 };

static bool is_fractal(const pto_tile *tile)
{
    return tile->layout != PTO_ND && tile->layout != PTO_DN;
}

/* From one row to the next, or from one column or band of fractals to the next. */
static int64_t line_bytes(const pto_tile *tile)
{
    int64_t bytes = !is_fractal(tile) ? pto_dtype_bytes(tile->dtype, tile->pitch)
                    : tile->layout == PTO_ZZ
                        ? pto_dtype_bytes(tile->dtype, tile->pitch) * PTO_FRACTAL_ROWS
                        : tile->pitch * (int64_t)pto_fractal_row_bytes(tile);
    return PTO_MAX(bytes, 1);
}

static pto_rect transposed(pto_rect rect)
{
    return (pto_rect){rect.col, rect.row, rect.cols, rect.rows};
}

/* The elements from the one at byte `begin`, top left, to the one before `end`, bottom right. */
static pto_rect rect_between(const pto_tile *tile, uint32_t begin, uint32_t end)
{
    int64_t line = line_bytes(tile), row_bytes = pto_fractal_row_bytes(tile), row[2], col[2];
    for (int last = 0; last < 2; last++) {
        int64_t offset = (last ? end - 1 : begin) - tile->addr, within = offset % line;
        int64_t block = offset / line;
        if (!is_fractal(tile)) {
            row[last] = block;
            col[last] = (within * 8 + 7 * last) / pto_dtype_bits(tile->dtype);
            continue;
        }
        row[last] = within / row_bytes;
        if (tile->layout == PTO_ZZ) {
            int64_t band = block;
            block = row[last] / PTO_FRACTAL_ROWS;
            row[last] = band * PTO_FRACTAL_ROWS + row[last] % PTO_FRACTAL_ROWS;
        }
        col[last] = ((block + last) << pto_fractal_shift(tile)) - last;
    }
    pto_rect rect = {(int32_t)row[0], (int32_t)col[0], (int32_t)(row[1] - row[0] + 1),
                     (int32_t)(col[1] - col[0] + 1)};
    return pto_is_column_major(tile->layout) ? transposed(rect) : rect;
}

/* Joins a hole to one of the last few after `first` if they line up, and otherwise appends it. */
static void add_hole(pto_undefined *state, size_t first, pto_rect hole)
{
    pto_rects *holes = &state->holes;
    for (size_t i = holes->count; i > first && i + MERGE_REACH > holes->count; i--) {
        pto_rect *old = &holes->items[i - 1];
        bool same_cols = old->col == hole.col && old->cols == hole.cols,
             same_rows = old->row == hole.row && old->rows == hole.rows;
        if (same_cols && (same_rows || old->row + old->rows == hole.row)) {
            old->rows = hole.row + hole.rows - old->row;
            return;
        }
        if (same_rows && old->col + old->cols == hole.col) {
            old->cols += hole.cols;
            return;
        }
    }
    state->out_of_memory |= !PTO_PUSH(*holes, hole);
}

/* Appends an operand's holes, and returns whether they are all of it. */
static bool find_holes(pto_undefined *state, const pto_tile *tile, pto_span span,
                       pto_range *first_gap)
{
    size_t first = state->holes.count;
    int64_t line = line_bytes(tile);
    uint64_t missing_bytes = 0;
    for (uint32_t run = 0, begin = span.addr; run < span.count; run++, begin += span.stride_bytes) {
        for (uint32_t at = begin, end = begin + span.run_bytes; at < end;) {
            pto_range gap = pto_ranges_gap(&state->defined[tile->buffer], at, end);
            if (gap.begin == gap.end)
                break;
            if (!missing_bytes)
                *first_gap = gap;
            /* A rectangle is whole lines, or part of one. */
            int64_t within = (gap.begin - tile->addr) % line, length = gap.end - gap.begin;
            at = gap.begin + (uint32_t)(within == 0 && length >= line
                                            ? length - length % line
                                            : PTO_MIN(length, line - within));
            missing_bytes += at - gap.begin;
            add_hole(state, first, rect_between(tile, gap.begin, at));
        }
    }
    return missing_bytes == (uint64_t)span.count * span.run_bytes;
}

static pto_rect whole_rows(pto_rect hole)
{
    return (pto_rect){hole.row, 0, hole.rows, ENDLESS};
}

static pto_rect whole_cols(pto_rect hole)
{
    return (pto_rect){0, hole.col, ENDLESS, hole.cols};
}

static pto_rect moved(pto_rect hole, int32_t rows, int32_t cols)
{
    return (pto_rect){hole.row + rows, hole.col + cols, hole.rows, hole.cols};
}

/* Shrinks one axis of a rectangle to whole multiples of `unit` between `low` and `high`. */
static void shrink(int32_t *begin, int32_t *length, int64_t low, int64_t high, int64_t unit)
{
    int64_t end = PTO_MIN((int64_t)*begin + *length, high) / unit * unit;
    *begin = (int32_t)pto_round_up(PTO_MAX(*begin, low), unit);
    *length = (int32_t)PTO_MAX(end - *begin, 0);
}

/* Where a hole in operand `source` lands in the result; empty if that depends on values. */
static pto_rect landing(const pto_instr *instr, int source, pto_rect hole)
{
    const pto_form *form = pto_form_of(instr);
    switch (instr->op) {
    case PTO_TMOV:
    case PTO_TEXTRACT:
    case PTO_TINSERT:
        if (source == 2)
            return whole_cols(hole);
        return instr->op == PTO_TINSERT ? moved(hole, instr->row, instr->col)
                                        : moved(hole, -instr->row, -instr->col);
    case PTO_TSTORE:
        return source == 1 ? whole_cols(hole) : hole;
    case PTO_TTRANS:
        return transposed(hole);
    case PTO_TCONCAT:
        return moved(hole, 0, source == 2 ? instr->tile[1].valid_cols : 0);
    case PTO_TCMP:
    case PTO_TCMPS: {
        int bits = pto_dtype_bits(instr->tile[0].dtype);
        shrink(&hole.col, &hole.cols, 0, ENDLESS, bits);
        return (pto_rect){hole.row, hole.col / bits, hole.rows, hole.cols / bits};
    }
    case PTO_TSEL:
    case PTO_TSELS: {
        int bits = source == 1 ? pto_dtype_bits(instr->tile[1].dtype) : 0;
        return (pto_rect){hole.row, hole.col * bits, hole.rows, hole.cols * bits};
    }
    case PTO_TGATHER:
        return source == 2 ? hole : (pto_rect){0};
    case PTO_TROWCUMSUM:
    case PTO_TROWCUMPROD:
        return (pto_rect){hole.row, hole.col, hole.rows, ENDLESS};
    case PTO_TCOLCUMSUM:
    case PTO_TCOLCUMPROD:
        return (pto_rect){hole.row, hole.col, ENDLESS, hole.cols};
    case PTO_TFILLPAD:
    case PTO_TPARTADD:
    case PTO_TPARTMUL:
    case PTO_TPARTMAX:
    case PTO_TPARTMIN:
        return hole;
    default:
        break;
    }
    if (form->cost_class == PTO_COST_MATMUL)
        return source == 0 ? hole : source == 1 ? whole_rows(hole) : whole_cols(hole);
    pto_cover from = form->operand[source].cover, to = form->operand[0].cover;
    if (to == PTO_COVER_LEAD_COLUMN || (form->by_element && from == PTO_COVER_LEAD_COLUMN))
        return whole_rows(hole);
    if (to == PTO_COVER_LEAD_ROW || (form->by_element && from == PTO_COVER_LEAD_ROW))
        return whole_cols(hole);
    return form->by_element ? hole : (pto_rect){0};
}

static void undefine(pto_undefined *state, pto_buffer buffer, pto_span span)
{
    pto_ranges *defined = &state->defined[buffer];
    size_t at = pto_ranges_find(defined, span.addr);
    if (at == defined->ranges.count || defined->ranges.items[at].begin >= pto_span_end(span))
        return;
    state->out_of_memory |= !pto_ranges_remove(defined, span);
    state->settled = 0;
}

/* A footprint is no finer than bytes or fractal rows, so a hole counts only where it fills one. */
static void punch(pto_undefined *state, const pto_tile *tile, pto_rect bounds, pto_rect hole)
{
    int64_t along = is_fractal(tile) ? 1 << pto_fractal_shift(tile)
                                     : PTO_MAX(8 / pto_dtype_bits(tile->dtype), 1);
    int64_t across = tile->layout == PTO_ZZ ? PTO_FRACTAL_ROWS : 1;
    bool turned = pto_is_column_major(tile->layout);
    shrink(&hole.row, &hole.rows, bounds.row, bounds.row + bounds.rows, turned ? along : across);
    shrink(&hole.col, &hole.cols, bounds.col, bounds.col + bounds.cols, turned ? across : along);
    if (!hole.rows || !hole.cols)
        return;
    pto_wide_span wide = pto_rect_span(tile, hole);
    pto_span span = {(uint32_t)wide.addr, (uint32_t)wide.run_bytes, (uint32_t)wide.count,
                     (uint32_t)wide.stride_bytes};
    undefine(state, tile->buffer, span);
}

static pto_origin origin_of(const pto_undefined *state, const pto_instr *instr, pto_buffer buffer,
                            pto_range gap)
{
    for (uint64_t age = 1; age <= PTO_MIN(state->taint_count, PTO_RECENT_TAINTS); age++) {
        size_t at = (state->taint_count - age) % PTO_RECENT_TAINTS;
        if (state->taints[at].buffer == buffer &&
            pto_spans_overlap(state->taints[at].span, (pto_span){gap.begin, 1, 1, 0}))
            return state->taints[at].origin;
    }
    return (pto_origin){pto_site_of(instr), NULL, buffer, gap.begin, gap.end};
}

static void warn(pto_undefined *state, const pto_instr *store, const pto_whereabouts *where,
                 const pto_origin *origin)
{
    pto_site site = pto_site_of(store);
    if (!pto_folder_count(state->warnings,
                          (pto_finding_key){PTO_KIND_UNDEFINED, 0, origin->site, site}))
        return;
    pto_text text = {0};
    pto_print_whereabouts(&text, *where);
    pto_text_add(&text, ": undefined data reaches tensor %s through ",
                 state->tensors[store->window->tensor].name);
    pto_print_site(&text, site);
    pto_text_add(&text, "; nothing had written bytes %" PRId64 "..%" PRId64 " of %s%s before ",
                 origin->begin, origin->end - 1, origin->tensor ? "tensor " : "",
                 origin->tensor ? origin->tensor : pto_buffer_names[origin->buffer]);
    pto_print_site(&text, origin->site);
    pto_text_add(&text, " read them; to mend it, fill them first or narrow the valid region");
    pto_folder_describe(state->warnings, &text);
}

PTO_INLINE void define_results(pto_undefined *state, const pto_instr *instr)
{
    const pto_operand *operand = pto_form_of(instr)->operand;
    for (int i = instr->tile_count; i-- > 0;) {
        if (!(operand[i].access & PTO_WRITE) || !instr->span[i].count)
            continue;
        pto_ranges *defined = &state->defined[instr->tile[i].buffer];
        if (operand[i].access == PTO_CLOBBER)
            undefine(state, instr->tile[i].buffer, instr->span[i]);
        else if (!pto_ranges_hold(defined, instr->span[i]))
            state->out_of_memory |= !pto_ranges_add(defined, instr->span[i]);
    }
}

/* Defines the result, but for the holes that have been gathered or, if `wholly`, all of it. */
static void taint_result(pto_undefined *state, const pto_instr *instr, bool wholly,
                         const pto_origin *origin)
{
    const pto_tile *tile = &instr->tile[0];
    pto_span span = instr->span[0];
    define_results(state, instr);
    if (!span.count || !(pto_form_of(instr)->operand[0].access & PTO_WRITE))
        return;
    if (wholly)
        undefine(state, tile->buffer, span);
    pto_rect bounds = rect_between(tile, span.addr, pto_span_end(span));
    for (size_t i = 0; i < state->holes.count && !wholly; i++)
        punch(state, tile, bounds, state->holes.items[i]);
    size_t at = state->taint_count++ % PTO_RECENT_TAINTS;
    state->taints[at].buffer = tile->buffer;
    state->taints[at].span = span;
    state->taints[at].origin = *origin;
}

/* Whether every element of the result needs some of each source. */
static bool needs_every_source(const pto_instr *instr)
{
    pto_cost_class class = pto_form_of(instr)->cost_class;
    return class == PTO_COST_MATMUL || class == PTO_COST_GLOBAL || instr->op == PTO_TGATHER ||
           instr->op == PTO_TGATHERB;
}

/* Scratch, such as a FIFO's ring, is no result: its holes matter only if a load takes them on. */
static bool passes_holes_on(const pto_undefined *state, const pto_instr *instr)
{
    return instr->op == PTO_TSTORE && !instr->atomic &&
           state->tensors[instr->window->tensor].role == PTO_SCRATCH;
}

static void follow_holes(pto_undefined *state, const pto_instr *instr, const pto_whereabouts *where)
{
    const pto_form *form = pto_form_of(instr);
    pto_origin origin = {0};
    int sources = 0, lost = 0;
    state->holes.count = 0;
    for (int i = 0; i < instr->tile_count; i++) {
        if (!(form->operand[i].access & PTO_READ) || !instr->span[i].count)
            continue;
        size_t first = state->holes.count;
        pto_range gap = {0};
        sources++;
        lost += find_holes(state, &instr->tile[i], instr->span[i], &gap);
        if (gap.end && !origin.end)
            origin = origin_of(state, instr, instr->tile[i].buffer, gap);
        for (size_t j = first; j < state->holes.count; j++)
            state->holes.items[j] = landing(instr, i, state->holes.items[j]);
    }
    if (form->window_access & PTO_WRITE && !passes_holes_on(state, instr))
        warn(state, instr, where, &origin);
    bool wholly = needs_every_source(instr) ? lost > 0 : lost == sources;
    taint_result(state, instr, wholly && instr->op != PTO_TFILLPAD, &origin);
}

/* The offset in its tensor of one row of the tile, or of one column if that is how it lies. */
static int64_t line_offset(const pto_instr *instr, int64_t line, bool turned)
{
    const pto_window *window = instr->window;
    if (pto_is_indexed(instr))
        return pto_indexed_box(instr, (uint32_t)line).offset_bytes;
    int64_t elements = turned ? line * window->stride[window->rank - 1] : 0;
    for (int axis = window->rank - 2; axis >= 0 && !turned; line /= window->size[axis--])
        elements += line % window->size[axis] * window->stride[axis];
    return window->offset_bytes + pto_dtype_bytes(window->dtype, elements);
}

/* Gathers the holes in a window, and returns the first of them as an origin that may be empty. */
static pto_origin find_global_holes(pto_undefined *state, const pto_instr *instr)
{
    const pto_window *window = instr->window;
    const pto_tile *tile = &instr->tile[0];
    const pto_written *written = &state->written[window->tensor];
    pto_origin origin = {pto_site_of(instr), state->tensors[window->tensor].name};
    bool turned = pto_is_column_major(tile->layout);
    int32_t lines = turned ? tile->valid_cols : tile->valid_rows;
    int64_t length = turned ? tile->valid_rows : tile->valid_cols;
    int64_t bits = pto_dtype_bits(window->dtype);
    if (turned && window->rank != 2)
        length = window->rank == 1 ? 1 : window->size[window->rank - 2];
    state->holes.count = 0;
    for (int32_t line = 0; line < lines; line++) {
        int64_t base = line_offset(instr, line, turned);
        int64_t end = base + pto_dtype_bytes(window->dtype, length);
        for (int64_t at = base; (at = pto_written_find(written, at, end, false)) < end;) {
            int64_t stop = pto_written_find(written, at, end, true);
            if (!origin.end)
                origin.begin = at, origin.end = stop;
            int32_t first = (int32_t)((at - base) * 8 / bits);
            pto_rect hole = {line, first, 1,
                             (int32_t)pto_ceil_div((stop - base) * 8, bits) - first};
            add_hole(state, 0, turned ? transposed(hole) : hole);
            at = stop;
        }
    }
    return origin;
}

/* Leaves unwritten what a store took from the holes that have been gathered. */
static void store_holes(pto_undefined *state, const pto_instr *instr)
{
    bool turned = pto_is_column_major(instr->tile[0].layout);
    pto_tile tile = turned ? pto_transposed(instr->tile[0]) : instr->tile[0];
    if (turned && instr->window->rank != 2)
        return;
    for (size_t i = 0; i < state->holes.count; i++) {
        pto_rect hole = turned ? transposed(state->holes.items[i]) : state->holes.items[i];
        shrink(&hole.row, &hole.rows, 0, tile.valid_rows, 1);
        shrink(&hole.col, &hole.cols, 0, tile.valid_cols, 1);
        for (int32_t line = hole.row; line < hole.row + hole.rows; line++) {
            int64_t base = line_offset(instr, line, turned);
            pto_written_remove(&state->written[instr->window->tensor],
                               base + pto_dtype_bytes(instr->window->dtype, hole.col),
                               base + pto_dtype_bytes(instr->window->dtype, hole.col + hole.cols));
        }
    }
}

static void follow_global(pto_undefined *state, const pto_instr *instr,
                          const pto_whereabouts *where)
{
    const pto_tensor *tensor = &state->tensors[instr->window->tensor];
    pto_written *written = &state->written[instr->window->tensor];
    bool writes = pto_form_of(instr)->window_access & PTO_WRITE, indexed = pto_is_indexed(instr);
    if (instr->tile_count && (!writes || pto_updates_memory(instr)) &&
        (indexed || !pto_written_has(written, instr->box))) {
        pto_origin origin = find_global_holes(state, instr);
        if (origin.end && writes)
            warn(state, instr, where, &origin);
        else if (origin.end)
            taint_result(state, instr, false, &origin);
    }
    for (uint32_t i = 0; writes && i < (indexed ? instr->list_count : 1); i++) {
        pto_box box = indexed ? pto_indexed_box(instr, i) : *instr->box;
        state->out_of_memory |= !pto_written_add(written, tensor, &box);
    }
}

void pto_undefined_follow(pto_undefined *state, const pto_instr *instr,
                          const pto_whereabouts *where)
{
    const pto_operand *operand = pto_form_of(instr)->operand;
    bool complete = true, clobbers = false;
    for (int i = 0; i < instr->tile_count; i++)
        clobbers |= operand[i].access == PTO_CLOBBER;
    for (int i = 0; i < instr->tile_count && complete; i++)
        complete = !(operand[i].access & PTO_READ) || !instr->span[i].count ||
                   pto_ranges_hold(&state->defined[instr->tile[i].buffer], instr->span[i]);
    if (complete)
        define_results(state, instr);
    else
        follow_holes(state, instr, where);
    if (instr->window && instr->box->run_bytes &&
        pto_starts_as_poison(&state->tensors[instr->window->tensor])) {
        follow_global(state, instr, where);
    } else if (complete && !clobbers && instr->kin) {
        state->settled |= UINT64_C(1) << instr->kin % PTO_SETTLED_KINS;
        state->settled_kin[instr->kin % PTO_SETTLED_KINS] = instr->kin;
    }
    if (!complete && passes_holes_on(state, instr) && !state->out_of_memory)
        store_holes(state, instr);
}

void pto_undefined_clear(pto_undefined *state)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        pto_ranges_clear(&state->defined[buffer]);
    state->taint_count = state->settled = 0;
}

void pto_undefined_free(pto_undefined *state)
{
    for (pto_buffer buffer = 0; buffer < PTO_BUFFER_COUNT; buffer++)
        pto_ranges_free(&state->defined[buffer]);
    free(state->holes.items);
}
