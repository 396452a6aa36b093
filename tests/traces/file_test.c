#include "base/file.h"
#include "sim/record.h"
#include "tests/support/harness.h"
#include "traces/file/binary_format.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define STORED TEST_SOURCE_DIR "/tests/traces/data/"

static pto_status open_bytes(const void *bytes, size_t count, pto_program **trace, pto_error *error)
{
    int file = memfd_create("trace", 0);
    CHECK_EQ(write(file, bytes, count), count);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    pto_status status = pto_trace_open(path, trace, error);
    close(file);
    return status;
}

static test_run replay_bytes(const void *bytes, size_t count)
{
    test_run run = {0};
    pto_chip chip;
    pto_run_options options = {.threads = 1};
    if ((run.status = open_bytes(bytes, count, &run.program, &run.error)) == PTO_OK &&
        (run.status = pto_replay_chip(run.program, &chip, &run.error)) == PTO_OK &&
        (run.status = pto_replay_l2(run.program, &chip, &options, &run.error)) == PTO_OK &&
        (run.status = pto_memory_create(run.program, pto_replay_seed(run.program), 1, &run.memory,
                                        &run.error)) == PTO_OK)
        run.status = pto_run(run.program, &chip, run.memory, &options, &run.result, &run.error);
    pto_l2_destroy(options.l2);
    return run;
}

static pto_text stored(const char *path)
{
    pto_text text = {0};
    pto_error error;
    CHECK_OK(pto_read_file(path, 1 << 20, &text, &error));
    return text;
}

static void check_refused(const char *bytes, size_t count, const char *change, size_t at)
{
    pto_program *trace;
    pto_error error;
    CHECK_THAT(open_bytes(bytes, count, &trace, &error) == PTO_BAD_INPUT, "%s at byte %zu", change,
               at);
}

TEST(trace_file, stored_traces_of_every_version_replay)
{
    static const char *const paths[] = {STORED "version1.ptt", STORED "version1.txt"};
    static const int32_t seeded[] = {159, 545, 255, 981, 922, 995, 895, 55};
    for (size_t i = 0; i < PTO_COUNT_OF(paths); i++) {
        pto_text file = stored(paths[i]);
        test_run run = test_clean(replay_bytes(file.chars.items, file.chars.count));
        CHECK_EQ(run.result.golden, PTO_GOLDEN_PASS);
        CHECK_EQ(run.result.instructions, 16);
        CHECK_EQ(run.result.traffic.global.l2_hit_lines, 2);
        CHECK(memcmp(test_tensor(&run, "copied"), seeded, sizeof seeded) == 0);
        test_run_free(&run);
        pto_text_free(&file);
    }
}

TEST(trace_file, a_binary_trace_cut_or_altered_at_any_byte_is_refused)
{
    pto_text file = stored(STORED "version1.ptt");
    char *bytes = file.chars.items;
    for (size_t at = 0; at < file.chars.count; at++) {
        check_refused(bytes, at, "cut", at);
        check_refused(bytes + at + 1, file.chars.count - at - 1, "beheaded", at);
        for (int bit = 0; bit < 8; bit++) {
            bytes[at] = (char)(bytes[at] ^ 1 << bit);
            check_refused(bytes, file.chars.count, "flipped", at);
            bytes[at] = (char)(bytes[at] ^ 1 << bit);
        }
    }
    check_refused(bytes, file.chars.count + 1, "extended", file.chars.count);
    pto_text_free(&file);
}

TEST(trace_file, a_text_trace_cut_at_any_byte_is_refused)
{
    pto_text file = stored(STORED "version1.txt");
    for (size_t at = 0; at + 1 < file.chars.count; at++) /* all but the last newline */
        check_refused(file.chars.items, at, "cut", at);
    pto_text_free(&file);
}

/* A copy of a binary trace with valid checksums, in which `bytes` replace the one at `at` among the
 * chunks' contents. Empty if `at` is past them. */
static pto_text forge(const pto_text *file, size_t at, const void *bytes, size_t count)
{
    pto_text out = {0};
    ptt_footer old, footer;
    size_t end = file->chars.count - sizeof old, offset = sizeof(ptt_header);
    memcpy(&old, file->chars.items + end, sizeof old);
    footer = old;
    pto_text_add_bytes(&out, file->chars.items, offset);
    bool changed = false;
    while (offset < end) {
        ptt_chunk chunk;
        uint8_t raw[4096], packed[4096];
        uLongf raw_bytes = sizeof raw - count, packed_bytes = sizeof packed;
        if (offset == old.directory_offset)
            footer.directory_offset = out.chars.count;
        memcpy(&chunk, file->chars.items + offset, sizeof chunk);
        CHECK_EQ(uncompress(raw, &raw_bytes, (uint8_t *)file->chars.items + offset + sizeof chunk,
                            chunk.stored_bytes),
                 Z_OK);
        offset += sizeof chunk + chunk.stored_bytes;
        if (!changed && at < raw_bytes) {
            memmove(raw + at + count, raw + at + 1, raw_bytes - at - 1);
            memcpy(raw + at, bytes, count);
            raw_bytes += count - 1;
            changed = true;
        }
        at -= changed ? 0 : raw_bytes;
        CHECK_EQ(compress2(packed, &packed_bytes, raw, raw_bytes, Z_NO_COMPRESSION), Z_OK);
        chunk = (ptt_chunk){chunk.section, (uint32_t)packed_bytes, (uint32_t)raw_bytes};
        pto_text_add_bytes(&out, &chunk, sizeof chunk);
        pto_text_add_bytes(&out, packed, packed_bytes);
    }
    footer.file_bytes = out.chars.count + sizeof footer;
    pto_text_add_bytes(&out, &footer, offsetof(ptt_footer, crc));
    footer.crc = (uint32_t)crc32_z(0, (const uint8_t *)out.chars.items, out.chars.count);
    pto_text_add_bytes(&out, &footer.crc, sizeof footer.crc);
    if (!changed)
        pto_text_free(&out);
    return out;
}

TEST(trace_file, a_huge_number_anywhere_behind_valid_checksums_ends_without_a_host_failure)
{
    static const uint8_t huge[] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f};
    pto_text file = stored(STORED "version1.ptt"), forged;
    int damaged = 0;
    for (size_t at = 0; (forged = forge(&file, at, huge, sizeof huge)).chars.count; at++) {
        test_run run = replay_bytes(forged.chars.items, forged.chars.count);
        CHECK_THAT(run.status == PTO_OK || run.status == PTO_BAD_INPUT, "%zu: %s", at,
                   run.error.message);
        CHECK(run.status == PTO_OK || !strstr(run.error.message, "checksum"));
        damaged += run.status != PTO_OK;
        test_run_free(&run);
        pto_text_free(&forged);
    }
    CHECK(damaged > 500);
    pto_text_free(&file);
}

typedef struct {
    pto_trace_format format;
    char *bytes;
    size_t count;
} recording;

static pto_status record(void *context, const pto_run_view *view, pto_error *error)
{
    recording *made = context;
    FILE *stream = open_memstream(&made->bytes, &made->count);
    pto_status status = pto_record(view, made->format, stream, "memory", error);
    fclose(stream);
    return status;
}

/* Replays a recording of `run`, compares the two, and frees everything. */
static void check_replay(test_run run, recording *made)
{
    CHECK_THAT(run.status == PTO_OK, "%s", run.error.message);
    test_run again = replay_bytes(made->bytes, made->count);
    CHECK_THAT(again.status == PTO_OK, "%s", again.error.message);
    CHECK_EQ(again.result.cycles, run.result.cycles);
    CHECK_EQ(again.result.instructions, run.result.instructions);
    CHECK_EQ(again.result.golden, run.result.golden);
    CHECK_EQ(again.result.faults.count, run.result.faults.count);
    CHECK(memcmp(&again.result.traffic, &run.result.traffic, sizeof run.result.traffic) == 0);
    for (size_t i = 0; i < run.program->tensors.count; i++) {
        const pto_tensor *tensor = &run.program->tensors.items[i];
        CHECK(memcmp(test_tensor(&again, tensor->name), test_tensor(&run, tensor->name),
                     (size_t)tensor->bytes) == 0);
    }
    test_run_free(&again);
    test_run_free(&run);
    free(made->bytes);
}

static void check_round_trips(const test_program *program, size_t faults)
{
    for (pto_trace_format format = PTO_TRACE_BINARY; format <= PTO_TRACE_TEXT; format++) {
        recording made = {format};
        test_run run = test_try_program(program, NULL,
                                        &(pto_run_options){.afterwards = record, .context = &made});
        CHECK_EQ(run.result.faults.count, faults);
        check_replay(run, &made);
    }
}

TEST(trace_file, a_recording_keeps_what_an_earlier_launch_left_in_l2)
{
    static const char kernel[] = "matmul m=256 n=256 k=256";
    pto_chip chip = test_chip("910b1", "l2.size_mib=0.3");
    for (pto_trace_format format = PTO_TRACE_BINARY; format <= PTO_TRACE_TEXT; format++) {
        recording made = {format};
        pto_run_options options = {.l2 = pto_l2_create(&chip), .context = &made};
        test_run cold = test_clean(test_try_kernel(kernel, &chip, &options));
        options.afterwards = record;
        test_run second = test_clean(test_try_kernel(kernel, &chip, &options));
        CHECK(second.result.traffic.global.hbm_written_bytes >
              cold.result.traffic.global.hbm_written_bytes);
        check_replay(second, &made);
        test_run_free(&cold);
        pto_l2_destroy(options.l2);
    }
}

static const pto_window whole_row = {0, PTO_FP32, 2, 0, {1, 64}, {64, 1}};

/* More distinct instructions than a binary trace has templates, in a lane of several chunks. */
static void emit_distinct(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    (void)task, (void)lane, (void)context;
    pto_tile tile = pto_alloc(emitter, PTO_UB, PTO_FP32, 1, 64);
    PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(tile), .window = &whole_row);
    for (uint32_t i = 0; i < PTT_MAX_TEMPLATES / 2 + 4000; i++) {
        pto_emit_set_source(emitter, "distinct", PTO_MAX(i, 1000));
        PTO_EMIT(emitter, PTO_TADDS, PTO_TILES(tile, tile), .scalar.real = 1.0 / (i + 1));
    }
    PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(tile), .window = &whole_row);
}

TEST(trace_file, instructions_that_never_repeat_are_kept)
{
    float x[64] = {1, 2, 3};
    check_round_trips(&(test_program){emit_distinct, NULL, PTO_TASK_VECTOR,
                                      .tensors = {{"x y\"", PTO_FP32, PTO_INOUT, 1, {64}}},
                                      .data = {x}},
                      0);
}

/* Loops as often as a value that it has itself computed says. */
static void emit_counted(pto_emitter *emitter, const pto_task *task, int lane, const void *context)
{
    (void)task, (void)lane, (void)context;
    pto_window window = pto_window_2d(0, PTO_INT32, 0, 1, 8, 8);
    pto_tile tile = pto_alloc(emitter, PTO_UB, PTO_INT32, 1, 8);
    PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(tile), .window = &window);
    PTO_EMIT(emitter, PTO_TADDS, PTO_TILES(tile, tile), .scalar.integer = 3);
    for (uint64_t left = pto_emit_read(emitter, &(pto_instr){PTO_TGETVAL, PTO_TILES(tile)}); left;
         left--)
        PTO_EMIT(emitter, PTO_TADDS, PTO_TILES(tile, tile), .scalar.integer = -7);
    PTO_EMIT(emitter, PTO_TSTORE, PTO_TILES(tile), .window = &window);
}

TEST(trace_file, answers_are_kept)
{
    check_round_trips(&(test_program){emit_counted, NULL, PTO_TASK_VECTOR,
                                      .tensors = {{"n", PTO_INT32, PTO_INOUT, 1, {8}, 1, 9}}},
                      0);
}

static void emit_out_of_bounds(pto_emitter *emitter, const pto_task *task, int lane,
                               const void *context)
{
    (void)task, (void)lane, (void)context;
    PTO_EMIT(emitter, PTO_TLOAD, PTO_TILES(pto_alloc(emitter, PTO_UB, PTO_FP32, 1, 64)),
             .window = &whole_row);
}

TEST(trace_file, a_fault_is_met_again)
{
    check_round_trips(&(test_program){emit_out_of_bounds, NULL, PTO_TASK_VECTOR,
                                      .tensors = {{"x", PTO_FP32, PTO_INPUT, 1, {63}}}},
                      1);
}
