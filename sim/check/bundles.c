#include "sim/check/bundles.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_BUNDLES = 64, BUNDLES_PER_ROW = 8, SERIES_PER_ROW = 8, MAX_BUNDLED_ROWS = 1 << 20 };

static uint64_t bit_of(const pto_access_record *access)
{
    return UINT64_C(1) << access->pattern->key.tensor % 64;
}

static pto_access_record row_at(const pto_rows *rows, int64_t number)
{
    pto_access_record access = rows->row_zero;
    access.offset_bytes += number * rows->stride_bytes;
    return access;
}

static void widen_hull(pto_bundle *bundle, int64_t lowest_row, int64_t highest_row)
{
    bundle->lowest_row = PTO_MIN(bundle->lowest_row, lowest_row);
    bundle->highest_row = PTO_MAX(bundle->highest_row, highest_row);
    pto_access_record lowest = row_at(&bundle->rows, bundle->lowest_row);
    bundle->hull =
        pto_box_repeated(pto_access_box(&lowest), bundle->highest_row - bundle->lowest_row + 1,
                         bundle->rows.stride_bytes);
}

/* It only borrows the rows' numbers. */
static pto_bundle bundle_of(const pto_rows *rows)
{
    int64_t low = rows->rows[0], high = low;
    for (size_t i = 1; i < rows->row_count; i++) {
        low = PTO_MIN(low, rows->rows[i]);
        high = PTO_MAX(high, rows->rows[i]);
    }
    pto_bundle bundle = {*rows, low, high};
    widen_hull(&bundle, low, high);
    return bundle;
}

static void enter_each(pto_ledger_pool *pool, pto_book *book, const pto_rows *rows,
                       pto_judge *judge)
{
    for (size_t i = 0; i < rows->row_count; i++) {
        pto_access_record access = row_at(rows, rows->rows[i]);
        pto_ledger_enter(pool, &book->ledger, &access, rows->thread, judge);
    }
}

static void open_bundle(pto_ledger_pool *pool, pto_book *book, size_t index)
{
    pto_bundle *bundle = &book->bundles.items[index];
    enter_each(pool, book, &bundle->rows, NULL);
    book->row_count -= bundle->rows.row_count;
    free((void *)bundle->rows.rows);
    memmove(bundle, bundle + 1, (--book->bundles.count - index) * sizeof *bundle);
}

static bool is_in_doubt(const pto_bundle *bundle, const pto_box *box, pto_judge *judge)
{
    pto_series all = {bundle->rows.row_zero, .count = 1};
    return judge->is_quick ? !judge->follows(judge, &all) && pto_boxes_overlap(&bundle->hull, box)
                           : pto_boxes_overlap(&bundle->hull, box) && !judge->follows(judge, &all);
}

/* Opens the bundles that an access to `box` might race with. */
static void open_doubtful(pto_ledger_pool *pool, pto_book *book, const pto_access_record *access,
                          const pto_box *box, pto_judge *judge)
{
    const pto_pattern_key *key = &access->pattern->key;
    for (size_t i = 0; i < book->bundles.count;) {
        const pto_bundle *bundle = &book->bundles.items[i];
        const pto_access_record *earlier = &bundle->rows.row_zero;
        if (earlier->pattern->key.tensor == key->tensor && earlier->tick >= judge->floor &&
            pto_uses_conflict(earlier->pattern->key.use, key->use) &&
            is_in_doubt(bundle, box, judge))
            open_bundle(pool, book, i);
        else
            i++;
    }
}

void pto_book_enter(pto_ledger_pool *pool, pto_book *book, const pto_access_record *access,
                    uint32_t thread, pto_judge *judge)
{
    if (book->tensors & bit_of(access)) {
        pto_box box = pto_access_box(access);
        open_doubtful(pool, book, access, &box, judge);
    }
    pto_ledger_enter(pool, &book->ledger, access, thread, judge);
}

static bool same_table_and_time(const pto_rows *a, const pto_rows *b)
{
    return a->row_zero.pattern == b->row_zero.pattern && a->stride_bytes == b->stride_bytes &&
           a->row_zero.offset_bytes == b->row_zero.offset_bytes &&
           a->row_zero.tick == b->row_zero.tick && a->row_zero.source == b->row_zero.source &&
           a->row_zero.line == b->row_zero.line;
}

/* Joins the newest bundle if it can, as those of one task do when it retires. */
static bool add_bundle(pto_book *book, const pto_bundle *added)
{
    const pto_rows *rows = &added->rows;
    size_t count = book->bundles.count;
    bool joins = count && same_table_and_time(&book->bundles.items[count - 1].rows, rows);
    if (!joins && !PTO_RESERVE(book->bundles, count + 1))
        return false;
    pto_bundle *bundle = &book->bundles.items[count - joins];
    size_t held = joins ? bundle->rows.row_count : 0;
    int64_t *all =
        reallocarray(joins ? (void *)bundle->rows.rows : NULL, held + rows->row_count, sizeof *all);
    if (!all)
        return false;
    memcpy(all + held, rows->rows, rows->row_count * sizeof *all);
    if (joins)
        widen_hull(bundle, added->lowest_row, added->highest_row);
    else
        *bundle = *added;
    bundle->rows.rows = all;
    bundle->rows.row_count = held + rows->row_count;
    book->bundles.count += !joins;
    book->row_count += rows->row_count;
    book->tensors |= bit_of(&rows->row_zero);
    return true;
}

/* Every access looks at each bundle, so the fewer rows they hold, the fewer are worth keeping. */
static bool is_overfull(const pto_book *book)
{
    size_t count = book->bundles.count;
    return book->row_count > MAX_BUNDLED_ROWS ||
           (count > FEW_BUNDLES && count > BUNDLES_PER_ROW * (book->row_count / count));
}

void pto_book_enter_rows(pto_ledger_pool *pool, pto_book *book, const pto_rows *rows,
                         pto_judge *judge)
{
    pto_bundle bundle = bundle_of(rows);
    open_doubtful(pool, book, &rows->row_zero, &bundle.hull, judge);
    if (rows->row_count == 1 ||
        pto_ledger_may_conflict(pool, &book->ledger, &rows->row_zero.pattern->key, &bundle.hull,
                                judge, SERIES_PER_ROW * (rows->row_count + 1))) {
        enter_each(pool, book, rows, judge);
        return;
    }
    pool->out_of_memory |= !add_bundle(book, &bundle);
    while (is_overfull(book))
        open_bundle(pool, book, 0);
}

void pto_book_open_bundles(pto_ledger_pool *pool, pto_book *book)
{
    while (book->bundles.count)
        open_bundle(pool, book, 0);
}

void pto_book_drop_bundles(pto_book *book)
{
    for (size_t i = 0; i < book->bundles.count; i++)
        free((void *)book->bundles.items[i].rows.rows);
    free(book->bundles.items);
    *book = (pto_book){book->ledger};
}
