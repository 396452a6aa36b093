#include "sim/check/patterns.h"

#include <stdlib.h>

/* Beyond this many patterns, new lines share theirs. */
enum { MAX_PATTERNS_BY_LINE = 4096 };

bool pto_same_shape(const pto_box *a, const pto_box *b)
{
    if (a->run_bytes != b->run_bytes || a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->axis[i].count != b->axis[i].count ||
            a->axis[i].stride_bytes != b->axis[i].stride_bytes)
            return false;
    return true;
}

pto_box pto_box_repeated(pto_box box, int64_t count, int64_t step_bytes)
{
    if (count == 1 || step_bytes == 0)
        return box;
    if (step_bytes < 0) {
        box = pto_box_moved(box, (count - 1) * step_bytes);
        step_bytes = -step_bytes;
    }
    pto_box_add_axis(&box, count, step_bytes);
    return box;
}

static uint64_t hash_of(const pto_pattern_key *key)
{
    uint64_t hash = (uintptr_t)key->site.file;
    hash = hash * 31 + ((uint64_t)key->site.line << 32 | key->tensor << 2 | key->use);
    hash = hash * 31 + (uint64_t)key->shape.run_bytes + ((uint64_t)key->witnesses_before << 48);
    return pto_mix64(hash * 0x9e3779b97f4a7c15U + (uint64_t)key->shape.end_bytes);
}

static bool same_key(const pto_pattern_key *a, const pto_pattern_key *b)
{
    return a->site.file == b->site.file && a->site.line == b->site.line &&
           a->site.op == b->site.op && a->site.pipe == b->site.pipe && a->tensor == b->tensor &&
           a->witnesses_before == b->witnesses_before && a->witnesses_after == b->witnesses_after &&
           a->use == b->use && pto_same_shape(&a->shape, &b->shape);
}

static void link_pattern(pto_patterns *patterns, pto_pattern *pattern)
{
    pto_pattern **bucket = &patterns->buckets[pattern->hash & (patterns->bucket_count - 1)];
    pattern->next = *bucket;
    *bucket = pattern;
}

static bool grow(pto_patterns *patterns)
{
    pto_patterns grown = {NULL, PTO_MAX(2 * patterns->bucket_count, 64), patterns->count};
    grown.buckets = (pto_pattern **)calloc(grown.bucket_count, sizeof(pto_pattern *));
    if (!grown.buckets)
        return false;
    for (size_t i = 0; i < patterns->bucket_count; i++) {
        for (pto_pattern *pattern = patterns->buckets[i], *next; pattern; pattern = next) {
            next = pattern->next;
            link_pattern(&grown, pattern);
        }
    }
    free((void *)patterns->buckets);
    *patterns = grown;
    return true;
}

pto_pattern *pto_patterns_get(pto_patterns *patterns, const pto_pattern_key *key)
{
    if (patterns->count == patterns->bucket_count && !grow(patterns))
        return NULL;
    uint64_t hash = hash_of(key);
    pto_pattern *pattern = patterns->buckets[hash & (patterns->bucket_count - 1)];
    for (; pattern; pattern = pattern->next)
        if (pattern->hash == hash && same_key(&pattern->key, key))
            return pattern;
    if (patterns->count >= MAX_PATTERNS_BY_LINE && key->site.line) {
        pto_pattern_key any_line = *key;
        any_line.site.line = 0;
        return pto_patterns_get(patterns, &any_line);
    }
    pattern = malloc(sizeof *pattern);
    if (pattern) {
        *pattern = (pto_pattern){*key, hash};
        link_pattern(patterns, pattern);
        patterns->count++;
    }
    return pattern;
}

void pto_patterns_free(pto_patterns *patterns)
{
    for (size_t i = 0; i < patterns->bucket_count; i++) {
        for (pto_pattern *pattern = patterns->buckets[i], *next; pattern; pattern = next) {
            next = pattern->next;
            free(pattern->open.items);
            free(pattern);
        }
    }
    free((void *)patterns->buckets);
}
