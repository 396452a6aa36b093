#include "traces/file/chunks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MAX_STORED_BYTES = PTT_CHUNK_BYTES + 1024, SAMPLE_BYTES = 1024 };

void ptt_output_bytes(ptt_output *output, const void *bytes, size_t count)
{
    if (output->status != PTO_OK)
        return;
    if (fwrite(bytes, 1, count, output->stream) != count)
        output->status = pto_fail(output->error, PTO_HOST_FAILURE, "cannot write %s: %s",
                                  output->path, strerror(errno));
    output->crc = (uint32_t)crc32_z(output->crc, bytes, count);
    output->offset_bytes += count;
}

/* Random floats would take far longer to compress than to simulate, and gain a tenth. */
static int compression_level(const ptt_writer *writer)
{
    if (writer->section != PTT_ARRAY || writer->count <= SAMPLE_BYTES)
        return Z_DEFAULT_COMPRESSION;
    uint8_t sample[SAMPLE_BYTES * 3 / 4];
    uLongf bytes = sizeof sample;
    const uint8_t *middle = writer->raw + (writer->count - SAMPLE_BYTES) / 2;
    int outcome = compress2(sample, &bytes, middle, SAMPLE_BYTES, Z_BEST_SPEED);
    if (outcome == Z_MEM_ERROR)
        writer->output->status = pto_out_of_memory(writer->output->error);
    return outcome == Z_OK ? Z_BEST_SPEED : Z_NO_COMPRESSION;
}

void ptt_flush(ptt_writer *writer)
{
    ptt_output *output = writer->output;
    if (writer->count > 0 && output->status == PTO_OK) {
        uint8_t stored[MAX_STORED_BYTES];
        uLongf bytes = sizeof stored;
        if (compress2(stored, &bytes, writer->raw, writer->count, compression_level(writer)) !=
            Z_OK)
            output->status = pto_out_of_memory(output->error);
        ptt_chunk chunk = {writer->section, (uint32_t)bytes, (uint32_t)writer->count};
        ptt_output_bytes(output, &chunk, sizeof chunk);
        ptt_output_bytes(output, stored, bytes);
    }
    writer->count = 0;
}

void ptt_put_bytes(ptt_writer *writer, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        if (writer->count == PTT_CHUNK_BYTES)
            ptt_flush(writer);
        size_t part = PTO_MIN(count - done, PTT_CHUNK_BYTES - writer->count);
        memcpy(writer->raw + writer->count, (const uint8_t *)bytes + done, part);
        writer->count += part;
        done += part;
    }
}

void ptt_put_string(ptt_writer *writer, const char *string)
{
    size_t length = strnlen(string, PTT_MAX_STRING_BYTES - 1);
    ptt_put(writer, length);
    ptt_put_bytes(writer, string, length);
}

pto_status ptt_damaged(ptt_reader *reader, const char *detail)
{
    if (reader->status == PTO_OK)
        reader->status = pto_fail(reader->error, PTO_BAD_INPUT, "%s is damaged: %s",
                                  reader->trace->path, detail);
    reader->at = reader->end;
    return reader->status;
}

static pto_status read_chunk(ptt_reader *reader)
{
    uint64_t end = (uint64_t)reader->trace->file_bytes - sizeof(ptt_footer);
    ptt_chunk chunk;
    do {
        if (!reader->section || reader->next_offset > end - sizeof chunk)
            return ptt_damaged(reader, "a section ends too soon");
        PTO_TRY(pto_trace_read(reader->trace, (int64_t)reader->next_offset, sizeof chunk, &chunk,
                               reader->error));
        reader->next_offset += sizeof chunk + chunk.stored_bytes;
        if (chunk.stored_bytes > MAX_STORED_BYTES || chunk.raw_bytes == 0 ||
            chunk.raw_bytes > PTT_CHUNK_BYTES || reader->next_offset > end)
            return ptt_damaged(reader, "a chunk claims an impossible size");
    } while (chunk.section != reader->section);
    if (!PTO_RESERVE(reader->raw, (size_t)chunk.raw_bytes + chunk.stored_bytes))
        return pto_out_of_memory(reader->error);
    uint8_t *raw = reader->raw.items, *stored = raw + chunk.raw_bytes;
    reader->at = reader->end = raw;
    PTO_TRY(pto_trace_read(reader->trace, (int64_t)(reader->next_offset - chunk.stored_bytes),
                           chunk.stored_bytes, stored, reader->error));
    uLongf bytes = chunk.raw_bytes;
    int outcome = uncompress(raw, &bytes, stored, chunk.stored_bytes);
    if (outcome == Z_MEM_ERROR)
        return pto_out_of_memory(reader->error);
    if (outcome != Z_OK || bytes != chunk.raw_bytes)
        return ptt_damaged(reader, "a chunk fails its checksum");
    reader->end = raw + bytes;
    return PTO_OK;
}

static bool has_bytes(ptt_reader *reader)
{
    if (reader->at == reader->end && reader->status == PTO_OK)
        reader->status = read_chunk(reader);
    return reader->status == PTO_OK;
}

uint64_t ptt_get_slowly(ptt_reader *reader)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && has_bytes(reader); shift += 7) {
        uint8_t byte = *reader->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    ptt_damaged(reader, "a number is too long");
    return 0;
}

void ptt_get_bytes(ptt_reader *reader, void *bytes, size_t count)
{
    for (size_t done = 0; done < count && has_bytes(reader);) {
        size_t part = PTO_MIN(count - done, (size_t)(reader->end - reader->at));
        memcpy((uint8_t *)bytes + done, reader->at, part);
        reader->at += part;
        done += part;
    }
}

void ptt_get_string(ptt_reader *reader, char string[static PTT_MAX_STRING_BYTES])
{
    size_t length = ptt_get_below(reader, PTT_MAX_STRING_BYTES);
    ptt_get_bytes(reader, string, length);
    string[reader->status == PTO_OK ? length : 0] = '\0';
}

void ptt_reader_free(ptt_reader *reader)
{
    free(reader->raw.items);
    reader->raw.items = NULL;
}
