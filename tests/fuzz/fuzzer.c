/* libFuzzer's entry points. PTOSIM_FUZZ_TARGET names the parser; scripts/fuzz sets it. */
#include "tests/fuzz/targets.h"
#include "traces/file/binary_format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t max_bytes);

static const fuzz_target *target = fuzz_targets;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("PTOSIM_FUZZ_TARGET");
    while (target->name && (!name || strcmp(target->name, name) != 0))
        target++;
    if (!target->name) {
        fputs("PTOSIM_FUZZ_TARGET must name a folder in tests/fuzz/inputs\n", stderr);
        exit(2);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = calloc(1, bytes + 1);
    pto_error error = {0};
    if (text && target->read(memcpy(text, data, bytes), bytes, &error) != PTO_OK &&
        !error.message[0])
        abort(); /* refused without a reason */
    free(text);
    return 0;
}

/* The offset of a chunk picked at random, or 0. */
static size_t pick_chunk(const uint8_t *data, size_t end, uint64_t seed, ptt_chunk *picked)
{
    size_t chosen = 0;
    ptt_chunk chunk;
    for (size_t at = sizeof(ptt_header), seen = 1; at + sizeof chunk <= end;
         at += sizeof chunk + chunk.stored_bytes, seen++) {
        memcpy(&chunk, data + at, sizeof chunk);
        if (chunk.stored_bytes > end - at - sizeof chunk)
            break;
        if (pto_mix64(seed + seen) % seen == 0)
            chosen = at, *picked = chunk;
    }
    return chosen;
}

/* Changes what one chunk holds, and returns the file's new size; or 0. */
static size_t mutate_chunk(uint8_t *data, size_t bytes, size_t max_bytes, uint64_t seed)
{
    static uint8_t raw[PTT_CHUNK_BYTES], stored[2 * PTT_CHUNK_BYTES];
    ptt_chunk chunk;
    ptt_footer footer;
    size_t at = pick_chunk(data, bytes - sizeof footer, seed, &chunk), body = at + sizeof chunk;
    uLongf raw_bytes = sizeof raw, stored_bytes = sizeof stored;
    if (!at || uncompress(raw, &raw_bytes, data + body, chunk.stored_bytes) != Z_OK)
        return 0;
    raw_bytes = LLVMFuzzerMutate(raw, raw_bytes, PTO_MIN(sizeof raw, raw_bytes + 64));
    if (compress(stored, &stored_bytes, raw, raw_bytes) != Z_OK ||
        bytes - chunk.stored_bytes + stored_bytes > max_bytes)
        return 0;
    memcpy(&footer, data + bytes - sizeof footer, sizeof footer);
    if (footer.directory_offset > at)
        footer.directory_offset += stored_bytes - chunk.stored_bytes;
    memmove(data + body + stored_bytes, data + body + chunk.stored_bytes,
            bytes - body - chunk.stored_bytes);
    memcpy(data + body, stored, stored_bytes);
    bytes += stored_bytes - chunk.stored_bytes;
    memcpy(data + at, &(ptt_chunk){chunk.section, (uint32_t)stored_bytes, (uint32_t)raw_bytes},
           sizeof chunk);
    memcpy(data + bytes - sizeof footer, &footer, sizeof footer);
    return bytes;
}

/* Checksums would stop every change to a binary trace at the door, so they are made anew. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t max_bytes, unsigned seed)
{
    ptt_footer footer;
    size_t least = sizeof(ptt_header) + sizeof footer;
    if (strcmp(target->name, "binary_trace") != 0 || bytes < least)
        return LLVMFuzzerMutate(data, bytes, max_bytes);
    size_t changed = seed % 8 ? mutate_chunk(data, bytes, max_bytes, seed) : 0;
    bytes = changed ? changed : LLVMFuzzerMutate(data, bytes, max_bytes);
    if (bytes < least)
        return bytes;
    memcpy(&footer, data + bytes - sizeof footer, sizeof footer);
    footer.file_bytes = bytes;
    memcpy(data + bytes - sizeof footer, &footer, sizeof footer);
    footer.crc = (uint32_t)crc32_z(0, data, bytes - sizeof footer.crc);
    memcpy(data + bytes - sizeof footer, &footer, sizeof footer);
    return bytes;
}
