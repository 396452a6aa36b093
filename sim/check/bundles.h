/* A ledger that can put off the rows of indexed instructions. Entering rows one by one is slow, and
 * mostly needless: nothing unordered comes near their table. So they stay in a bundle, as long as
 * the box round them settles every question. */
#ifndef PTO_SIM_CHECK_BUNDLES_H
#define PTO_SIM_CHECK_BUNDLES_H

#include "sim/check/ledger.h"

typedef struct {
    pto_access_record row_zero; /* which need not be among the rows */
    int64_t stride_bytes;
    const int64_t *rows; /* their numbers; at least one */
    size_t row_count;
    uint32_t thread;
} pto_rows;

typedef struct {
    pto_rows rows; /* it owns their numbers */
    int64_t lowest_row, highest_row;
    pto_box hull;
} pto_bundle;

/* All zeros, but for what a ledger needs, is empty. */
typedef struct {
    pto_ledger ledger;
    PTO_ARRAY(pto_bundle) bundles; /* oldest first */
    size_t row_count;
    uint64_t tensors; /* a bit for each that may have a bundle, modulo 64 */
} pto_book;

/* As pto_ledger_enter, for one access or for each of some rows. */
void pto_book_enter(pto_ledger_pool *pool, pto_book *book, const pto_access_record *access,
                    uint32_t thread, pto_judge *judge);
void pto_book_enter_rows(pto_ledger_pool *pool, pto_book *book, const pto_rows *rows,
                         pto_judge *judge);

/* Moves every bundle's rows into the ledger. */
void pto_book_open_bundles(pto_ledger_pool *pool, pto_book *book);
void pto_book_drop_bundles(pto_book *book);

#endif
