// SystemC elaborates once in a process, so one platform holds every arrangement that a test needs.
// A test writes registers, then lets the kernel run until all is quiet.
#include "sim/systemc/npu.hpp"
#include "tests/systemc/memory.hpp"
#include "tests/systemc/monitor.hpp"

extern "C" {
#include "kernels/kernel.h"
}

#include <array>
#include <gtest/gtest.h>
#include <sstream>
#include <tlm_utils/simple_initiator_socket.h>

using namespace sc_core;

namespace
{

constexpr uint64_t LINE_BYTES = 512, WINDOW_BYTES = 32768, BASE = 1 << 20, OTHER_BASE = 8 << 20;
constexpr unsigned MAX_OUTSTANDING = 100;
constexpr const char *MATMUL = "matmul m=200 n=177 k=234";
constexpr const char *STREAM = "stream shape=1024x1024 dtype=fp16 tile=16x1024 cores=16";
constexpr double STREAM_LINES = 1024.0 * 1024 * 2 / LINE_BYTES;

pto_error error;
pto_chip chip;

void check(pto_status status)
{
    if (status != PTO_OK)
        throw std::runtime_error(error.message);
}

pto_program *kernel(const std::string &command)
{
    std::istringstream stream(command);
    std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
    std::vector<const char *> texts(words.size());
    std::transform(words.begin(), words.end(), texts.begin(), std::mem_fn(&std::string::c_str));
    pto_program *program = nullptr;
    check(pto_kernel_build(texts[0], &texts[1], texts.size() - 1, &chip, &program, &error));
    return program;
}

pto_program *trace(const char *text)
{
    pto_program *program = nullptr;
    check(pto_trace_from_text("test", text, &program, &error));
    return program;
}

using Tensors = std::vector<std::vector<uint8_t>>;

// A run on the native engine, with its tensors before and after.
struct Native {
    Tensors before, after;
    uint64_t cycles, instructions;
    double time_us;

    Native(const pto_program &program, uint64_t seed, bool warm = false)
    {
        pto_memory *memory;
        check(pto_memory_create(&program, seed, 1, &memory, &error));
        auto snapshot = [&](Tensors &tensors) {
            uint8_t *const *data;
            check(pto_memory_get_all(memory, &data, &error));
            for (size_t i = 0; i < program.tensors.count; i++)
                tensors.emplace_back(data[i], data[i] + program.tensors.items[i].bytes);
        };
        snapshot(before);
        pto_run_options options = {};
        options.warm_l2 = warm;
        pto_result result;
        check(pto_run(&program, &chip, memory, &options, &result, &error));
        snapshot(after);
        cycles = result.cycles, instructions = result.instructions, time_us = result.time_us;
        pto_result_free(&result);
        pto_memory_destroy(memory);
    }
};

void describe(tlm::tlm_generic_payload &payload, tlm::tlm_command command, uint64_t address,
              void *data, unsigned bytes)
{
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(static_cast<uint8_t *>(data));
    payload.set_data_length(bytes);
    payload.set_streaming_width(bytes);
}

// An NPU and its host. Given a memory, the NPU reaches it through a monitor.
struct Rig : sc_module {
    pto::Npu<> npu;
    tlm_utils::simple_initiator_socket<Rig> registers{"registers"};
    sc_signal<bool> interrupt{"interrupt"};
    std::unique_ptr<Monitor> monitor;
    Memory *memory;
    uint64_t base = BASE;
    sc_time launch_time, interrupt_time;
    Tensors at_interrupt; // what the memory held

    Rig(const sc_module_name &module_name, Memory *shared, pto::Transport transport)
        : sc_module(module_name), npu("npu", chip, {{transport, LINE_BYTES, MAX_OUTSTANDING}}),
          memory(shared)
    {
        registers.bind(npu.control);
        npu.interrupt(interrupt);
        if (memory) {
            monitor = std::make_unique<Monitor>("monitor");
            npu.memory.bind(monitor->in);
            monitor->out.bind(memory->socket);
        }
        sc_spawn([this] {
            for (;;)
                await_interrupt();
        });
    }

    void await_interrupt()
    {
        wait(interrupt.posedge_event());
        interrupt_time = sc_time_stamp();
        at_interrupt.clear();
        for (size_t i = 0; memory && base < memory->contents.size() && i < program().tensors.count;
             i++)
            at_interrupt.emplace_back(place(i), place(i) + program().tensors.items[i].bytes);
    }

    tlm::tlm_response_status access(tlm::tlm_command command, uint64_t address, void *data,
                                    unsigned bytes)
    {
        tlm::tlm_generic_payload payload;
        describe(payload, command, address, data, bytes);
        sc_time delay;
        registers->b_transport(payload, delay);
        return payload.get_response_status();
    }

    uint64_t read(uint64_t address)
    {
        uint64_t value = 0;
        EXPECT_EQ(access(tlm::TLM_READ_COMMAND, address, &value, 8), tlm::TLM_OK_RESPONSE);
        return value;
    }

    void write(uint64_t address, uint64_t value,
               tlm::tlm_response_status wanted = tlm::TLM_OK_RESPONSE)
    {
        EXPECT_EQ(access(tlm::TLM_WRITE_COMMAND, address, &value, 8), wanted) << address;
    }

    const pto_program &program()
    {
        return npu.program(read(PTO_REG_PROGRAM));
    }

    uint8_t *place(size_t tensor)
    {
        return &memory->contents[base + read(PTO_REG_TENSOR_OFFSET + PTO_REG_BYTES * tensor)];
    }

    void select(pto_program *chosen, std::vector<void *> host_data = {})
    {
        write(PTO_REG_PROGRAM, npu.load(chosen, std::move(host_data)));
    }

    // Puts seeded inputs in the memory.
    Native fill(uint64_t seed = 1)
    {
        Native native(program(), seed);
        for (size_t i = 0; i < native.before.size(); i++)
            std::copy(native.before[i].begin(), native.before[i].end(), place(i));
        return native;
    }

    void start(uint64_t control = 0)
    {
        write(PTO_REG_INTERRUPT, 1);
        write(PTO_REG_MEMORY_BASE, base);
        write(PTO_REG_CONTROL, PTO_CONTROL_LAUNCH | control);
        launch_time = sc_time_stamp();
    }

    // Returns the status.
    uint64_t run(uint64_t control = 0)
    {
        start(control);
        sc_start();
        EXPECT_TRUE(interrupt.read());
        return read(PTO_REG_STATUS);
    }

    // From the launch to the interrupt.
    double clean_run_ns(uint64_t control = 0)
    {
        EXPECT_EQ(run(control), PTO_STATUS_DONE) << npu.refusal() << fault();
        return (interrupt_time - launch_time).to_seconds() * 1e9;
    }

    std::string fault() const
    {
        return npu.result().faults.count ? npu.result().faults.items[0].message : "";
    }
};

struct Platform : sc_module {
    Memory memory{"memory"};
    Rig alone{"alone", nullptr, pto::Transport::blocking};
    Rig blocking{"blocking", &memory, pto::Transport::blocking};
    Rig non_blocking{"non_blocking", &memory, pto::Transport::non_blocking};
    // Another initiator, with a monitor of its own.
    tlm_utils::simple_initiator_socket<Platform> other{"other"};
    Monitor other_monitor{"other_monitor"};

    explicit Platform(const sc_module_name &module_name) : sc_module(module_name)
    {
        other.bind(other_monitor.in);
        other_monitor.out.bind(memory.socket);
    }
};

Platform *platform;

bool contains(const std::string &text, const char *part)
{
    return text.find(part) != std::string::npos;
}

class module : public testing::Test
{
  protected:
    Memory &memory = platform->memory;
    Rig &alone = platform->alone;
    std::array<Rig *, 2> bound = {&platform->blocking, &platform->non_blocking};

    void TearDown() override
    {
        memory.behaviour = {};
        for (Rig *rig : bound) {
            rig->base = BASE;
            EXPECT_EQ(rig->monitor->take_violations(), std::set<std::string>()) << rig->name();
        }
    }
};

TEST_F(module, with_its_own_hbm_it_matches_the_native_engine)
{
    for (const char *command :
         {MATMUL, "attention heads=2 q_len=70 head_dim=32", "softmax shape=90x300"}) {
        pto_program *program = kernel(command);
        Native native(*program, 7), warm(*program, 7, true);
        Tensors tensors = native.before;
        std::vector<void *> host_data;
        for (auto &tensor : tensors)
            host_data.push_back(tensor.data());
        alone.select(program, host_data);
        uint64_t launches = alone.read(PTO_REG_LAUNCHES);
        EXPECT_NEAR(alone.clean_run_ns(), native.time_us * 1000, 0.01);
        EXPECT_EQ(alone.read(PTO_REG_CYCLES), native.cycles);
        EXPECT_EQ(alone.read(PTO_REG_INSTRUCTIONS), native.instructions);
        EXPECT_NEAR(alone.read(PTO_REG_TOTAL_CYCLES), native.time_us * chip.clock_mhz, 1.01);
        EXPECT_TRUE(tensors == native.after);
        alone.clean_run_ns(PTO_CONTROL_KEEP_L2);
        EXPECT_EQ(alone.read(PTO_REG_CYCLES), warm.cycles);
        alone.clean_run_ns();
        EXPECT_EQ(alone.read(PTO_REG_CYCLES), native.cycles);
        EXPECT_EQ(alone.read(PTO_REG_LAUNCHES), launches + 3);
    }
}

TEST_F(module, outputs_are_in_memory_at_the_interrupt_however_the_memory_answers)
{
    uint64_t seed = 0;
    for (Rig *rig : bound) {
        rig->select(kernel(MATMUL));
        for (Style style :
             {Style::four_calls, Style::returns_end_req, Style::skips_end_req, Style::completes}) {
            memory.behaviour = {0.7, 33, style, seed % 2 == 1};
            if (style == Style::completes) {
                memory.behaviour.dmi_page_bytes = 0;
                memory.behaviour.debug_bytes = 1000;
            }
            Native native = rig->fill(++seed);
            rig->clean_run_ns();
            EXPECT_EQ(rig->npu.result().golden, PTO_GOLDEN_PASS);
            EXPECT_TRUE(rig->at_interrupt == native.after);
            const std::vector<uint8_t> &c = native.after[2];
            EXPECT_TRUE(std::equal(c.begin(), c.end(),
                                   &memory.timed_contents[rig->place(2) - memory.contents.data()]));
            // The inputs are padded to whole lines, and the output comes after them.
            EXPECT_EQ(rig->read(PTO_REG_READ_BYTES), rig->program().tensors.items[2].address);
            EXPECT_EQ(rig->read(PTO_REG_WRITTEN_BYTES), c.size());
        }
    }
}

TEST_F(module, evictions_bypasses_and_indexed_loads_work_through_the_socket)
{
    for (Rig *rig : bound) {
        for (const char *command :
             {"add shape=700x1001 dtype=fp32", "exp shape=300x333 l2_bypass=1",
              "gather_rows shape=100x48 count=77"}) {
            rig->select(kernel(command));
            Native native = rig->fill();
            rig->clean_run_ns();
            EXPECT_TRUE(rig->at_interrupt == native.after) << command;
        }
        EXPECT_EQ(rig->monitor->longest_bytes, LINE_BYTES);
    }
}

// A saturated server takes the same time for each line.
TEST_F(module, a_slower_memory_adds_its_service_time_for_each_line)
{
    for (Rig *rig : bound) {
        rig->select(kernel(STREAM));
        memory.behaviour.service_ns = 2;
        double fast_ns = rig->clean_run_ns();
        EXPECT_EQ(rig->monitor->transactions, STREAM_LINES);
        memory.behaviour.service_ns = 5;
        EXPECT_NEAR(rig->clean_run_ns() - fast_ns, STREAM_LINES * 3, STREAM_LINES * 3 * 0.002);
    }
}

// One engine asks for its next window only when the last has come.
TEST_F(module, latency_is_paid_once_for_each_window_of_a_lone_core)
{
    constexpr int WINDOWS = 4;
    static_assert(WINDOWS * WINDOW_BYTES == uint64_t{32} * 1024 * 4);
    for (Rig *rig : bound) {
        rig->select(trace("input x fp32 32x1024\ntask vector\nTLOAD UB@0:fp32:32x1024 x"));
        memory.behaviour.latency_ns = 2000;
        double near_ns = rig->clean_run_ns();
        memory.behaviour.latency_ns = 2700;
        EXPECT_NEAR(rig->clean_run_ns() - near_ns, WINDOWS * 700, WINDOWS * 1000 / chip.clock_mhz);
    }
}

// Each transaction in flight takes a whole round trip, and back-pressure allows only one.
TEST_F(module, the_limit_on_transactions_and_back_pressure_set_the_rate)
{
    for (Rig *rig : bound) {
        rig->select(kernel(STREAM));
        memory.behaviour = {0.01, 1000, Style::four_calls, true};
        double near_ns = rig->clean_run_ns();
        EXPECT_EQ(rig->monitor->most_in_flight, MAX_OUTSTANDING);
        memory.behaviour.latency_ns = 1500;
        EXPECT_NEAR(rig->clean_run_ns() - near_ns, std::ceil(STREAM_LINES / MAX_OUTSTANDING) * 500,
                    2);
    }
    Rig &rig = platform->non_blocking;
    memory.behaviour = {1, 10, Style::skips_end_req};
    double near_ns = rig.clean_run_ns();
    memory.behaviour.latency_ns = 14;
    EXPECT_NEAR(rig.clean_run_ns() - near_ns, STREAM_LINES * 4, 2);
}

// With a share of the server taken, the same work lasts 1 / (1 - share) times as long.
TEST_F(module, competing_traffic_stretches_the_run_by_its_share)
{
    constexpr double SERVICE_NS = 4;
    memory.behaviour.service_ns = SERVICE_NS;
    for (Rig *rig : bound) {
        rig->select(kernel(STREAM));
        double quiet_ns = rig->clean_run_ns();
        for (double share : {0.25, 0.5}) {
            sc_spawn([=] {
                do {
                    uint8_t line[LINE_BYTES];
                    tlm::tlm_generic_payload payload;
                    describe(payload, tlm::TLM_READ_COMMAND, 0, line, sizeof line);
                    sc_time delay;
                    platform->other->b_transport(payload, delay);
                    wait(SERVICE_NS / share, SC_NS);
                } while (!rig->interrupt.read());
            });
            // The competitor cannot delay what is already in the server's queue at the end.
            double queued = (rig == &platform->blocking ? MAX_OUTSTANDING : 1) / (1 - share);
            double added_ns = (STREAM_LINES - queued) * SERVICE_NS * share / (1 - share);
            EXPECT_NEAR(rig->clean_run_ns() - quiet_ns, added_ns, added_ns * 0.002);
        }
    }
    EXPECT_EQ(platform->other_monitor.take_violations(), std::set<std::string>());
}

TEST_F(module, two_npus_share_a_memory_and_launch_many_times)
{
    bound[1]->base = OTHER_BASE;
    bound[0]->select(kernel(MATMUL));
    bound[1]->select(kernel("sigmoid shape=256x500"));
    memory.behaviour.service_ns = 20;
    double lone_ns = bound[1]->clean_run_ns();
    for (uint64_t seed = 1; seed <= 3; seed++) {
        Native first = bound[0]->fill(seed), second = bound[1]->fill(seed);
        bound[0]->start();
        EXPECT_GT(bound[1]->clean_run_ns(), lone_ns);
        EXPECT_TRUE(bound[0]->at_interrupt == first.after &&
                    bound[1]->at_interrupt == second.after);
    }
}

TEST_F(module, a_kept_l2_saves_the_reads_but_never_gives_stale_values)
{
    for (Rig *rig : bound) {
        rig->select(kernel(MATMUL));
        rig->fill(1);
        rig->clean_run_ns();
        Native native = rig->fill(2);
        rig->clean_run_ns(PTO_CONTROL_KEEP_L2);
        EXPECT_EQ(rig->read(PTO_REG_READ_BYTES), 0);
        EXPECT_EQ(rig->read(PTO_REG_WRITTEN_BYTES), native.after[2].size());
        EXPECT_TRUE(rig->at_interrupt == native.after);
    }
}

TEST_F(module, tensors_can_be_moved_and_their_neighbours_are_left_alone)
{
    Rig &rig = *bound[0];
    rig.select(kernel("exp shape=3x100 dtype=fp32"));
    rig.write(PTO_REG_TENSOR_OFFSET + PTO_REG_BYTES, 0x20020);
    uint8_t *y = rig.place(1);
    std::fill(y - 32, y + 2048, 0x5a);
    Native native = rig.fill();
    rig.clean_run_ns();
    EXPECT_TRUE(rig.at_interrupt == native.after);
    EXPECT_EQ(std::count(y - 32, y, 0x5a) + std::count(y + 1200, y + 2048, 0x5a), 32 + 848);

    for (auto [offset, cause] : {std::pair{0x40, "overlap"}, {0x20001, "multiple of 32"}}) {
        rig.write(PTO_REG_TENSOR_OFFSET + PTO_REG_BYTES, offset);
        EXPECT_EQ(rig.run(), PTO_STATUS_DONE | PTO_STATUS_REFUSED);
        EXPECT_PRED2(contains, rig.npu.refusal(), cause);
    }
}

TEST_F(module, a_trace_runs_on_what_the_memory_holds)
{
    Rig &rig = *bound[0];
    rig.select(trace("sync auto\ninput x int32 8\noutput y int32 8\ntile t = UB@0:int32:1x8\n"
                     "task vector\nTLOAD t x\nTSTORE t y\ndata x all 2\nexpect y all 2"));
    std::fill_n(rig.place(0), 32, 9);
    rig.clean_run_ns();
    EXPECT_EQ(rig.at_interrupt[1], std::vector<uint8_t>(32, 9));
}

TEST_F(module, an_error_response_is_a_fault_and_the_next_launch_works)
{
    for (Rig *rig : bound) {
        rig->select(kernel(MATMUL));
        Native native = rig->fill();
        for (auto [tensor, verb] : {std::pair{1, "read"}, {2, "write"}}) {
            memory.behaviour.bad_address = rig->place(tensor) - memory.contents.data() + 8192;
            EXPECT_EQ(rig->run(), PTO_STATUS_DONE | PTO_STATUS_FAULT);
            EXPECT_EQ(rig->read(PTO_REG_FAULT_KIND), PTO_KIND_MEMORY);
            std::ostringstream wanted;
            wanted << verb << " of 512 bytes at 0x" << std::hex << memory.behaviour.bad_address
                   << " with TLM_ADDRESS_ERROR_RESPONSE";
            EXPECT_PRED2(contains, rig->fault(), wanted.str().c_str());
        }
        memory.behaviour = {};
        rig->base = 1ULL << 40;
        EXPECT_EQ(rig->run(), PTO_STATUS_DONE | PTO_STATUS_FAULT);
        EXPECT_PRED2(contains, rig->fault(), "tensor a: the memory gives neither DMI nor debug");
        rig->base = BASE;
        rig->clean_run_ns();
        EXPECT_TRUE(rig->at_interrupt == native.after);
    }
}

TEST_F(module, a_fault_in_the_program_raises_the_interrupt)
{
    for (Rig *rig : {&alone, bound[0], bound[1]}) {
        rig->select(
            trace("input x fp32 8\ntask vector\nTLOAD UB@0:fp32:1x8 x\nWAIT_FLAG MTE2 V 0"));
        EXPECT_EQ(rig->run(), PTO_STATUS_DONE | PTO_STATUS_FAULT);
        EXPECT_EQ(rig->read(PTO_REG_FAULT_KIND), PTO_KIND_DEADLOCK);
    }
}

TEST_F(module, registers_refuse_what_the_map_does_not_allow)
{
    uint64_t value = 0;
    EXPECT_EQ(alone.read(PTO_REG_ID), PTO_NPU_ID);
    alone.select(kernel(MATMUL));
    EXPECT_EQ(alone.read(PTO_REG_TENSOR_COUNT), 3);
    alone.write(PTO_REG_TENSOR_OFFSET + 3 * PTO_REG_BYTES, 0, tlm::TLM_ADDRESS_ERROR_RESPONSE);
    alone.write(PTO_REG_MEMORY_BASE + 4, 0, tlm::TLM_ADDRESS_ERROR_RESPONSE);
    alone.write(PTO_REG_CYCLES, 0, tlm::TLM_COMMAND_ERROR_RESPONSE);
    alone.write(PTO_REG_PROGRAM, 1000, tlm::TLM_GENERIC_ERROR_RESPONSE);
    EXPECT_EQ(alone.access(tlm::TLM_READ_COMMAND, 0, &value, 2), tlm::TLM_BURST_ERROR_RESPONSE);

    uint32_t half = 5;
    alone.write(PTO_REG_MEMORY_BASE, 0x1000);
    alone.access(tlm::TLM_WRITE_COMMAND, PTO_REG_MEMORY_BASE + 4, &half, 4);
    tlm::tlm_generic_payload debug;
    describe(debug, tlm::TLM_READ_COMMAND, PTO_REG_MEMORY_BASE, &value, 8);
    EXPECT_EQ(alone.registers->transport_dbg(debug), 8);
    EXPECT_EQ(value, 0x500001000);

    alone.write(PTO_REG_INTERRUPT_ENABLE, 0);
    alone.start();
    sc_start(1, SC_US);
    EXPECT_EQ(alone.read(PTO_REG_STATUS), PTO_STATUS_BUSY);
    EXPECT_EQ(alone.read(PTO_REG_TOTAL_CYCLES), chip.clock_mhz);
    alone.write(PTO_REG_CONTROL, PTO_CONTROL_LAUNCH, tlm::TLM_GENERIC_ERROR_RESPONSE);
    sc_start();
    EXPECT_TRUE(alone.read(PTO_REG_INTERRUPT) && !alone.interrupt.read());
    alone.write(PTO_REG_INTERRUPT_ENABLE, 1);
    sc_start();
    EXPECT_TRUE(alone.interrupt.read());
    alone.write(PTO_REG_INTERRUPT, 1);
    sc_start();
    EXPECT_FALSE(alone.interrupt.read());
}

TEST_F(module, the_monitor_sees_an_initiator_that_breaks_the_rules)
{
    memory.behaviour.style = Style::completes;
    uint8_t data[4];
    tlm::tlm_generic_payload payload;
    describe(payload, tlm::TLM_READ_COMMAND, 0, data, sizeof data);
    for (int request = 0; request < 2; request++) {
        tlm::tlm_phase phase = tlm::BEGIN_REQ;
        sc_time delay;
        platform->other->nb_transport_fw(payload, phase, delay);
    }
    std::set<std::string> wanted = {"no memory manager holds it", "request exclusion",
                                    "the response status was not cleared"};
    EXPECT_EQ(platform->other_monitor.take_violations(), wanted);
}

} // namespace

int sc_main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    const char *settings[] = {"l2.size_mib=2", "l2.line_bytes=512", "dma.window_bytes=32768"};
    check(pto_chip_load("910b1", &chip, &error));
    check(pto_chip_apply(&chip, settings, std::size(settings), &error));
    Platform only("platform");
    platform = &only;
    sc_start(SC_ZERO_TIME);
    return RUN_ALL_TESTS();
}
