// A virtual platform: a host launches a matmul on the NPU and waits for its interrupt, first alone
// and then while a display controller competes for the same banked memory.
#include "sim/systemc/npu.hpp"

extern "C" {
#include "kernels/kernel.h"
}

#include <algorithm>
#include <array>
#include <cstdio>
#include <random>
#include <tlm_utils/multi_passthrough_target_socket.h>
#include <tlm_utils/simple_initiator_socket.h>

using namespace sc_core;

namespace
{

constexpr size_t SIZE = 256, MATRIX_BYTES = SIZE * SIZE * sizeof(float);
constexpr uint64_t FRAME_BYTES = 1 << 20, NPU_BASE = FRAME_BYTES, MEMORY_BYTES = 4 << 20;
constexpr uint64_t ROW_BYTES = 512, BANKS = 8;

// Consecutive rows lie in consecutive banks, and a bank serves one access at a time.
struct BankedMemory : sc_module {
    tlm_utils::multi_passthrough_target_socket<BankedMemory> socket{"socket"};
    std::vector<uint8_t> contents = std::vector<uint8_t>(MEMORY_BYTES);
    std::array<sc_time, BANKS> free_at;
    const sc_time access_time{20, SC_NS}, latency{60, SC_NS};

    explicit BankedMemory(const sc_module_name &module_name) : sc_module(module_name)
    {
        socket.register_b_transport(this, &BankedMemory::transport);
        socket.register_get_direct_mem_ptr(this, &BankedMemory::grant);
    }

    void transport(int /*initiator*/, tlm::tlm_generic_payload &payload, sc_time &delay)
    {
        uint64_t address = payload.get_address(), bytes = payload.get_data_length();
        if (address >= MEMORY_BYTES || bytes > MEMORY_BYTES - address)
            return payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
        if (payload.is_write())
            std::copy_n(payload.get_data_ptr(), bytes, &contents[address]);
        else
            std::copy_n(&contents[address], bytes, payload.get_data_ptr());
        sc_time arrival = sc_time_stamp() + delay, served = arrival;
        for (uint64_t row = address / ROW_BYTES; row * ROW_BYTES < address + bytes; row++) {
            sc_time &bank = free_at[row % BANKS];
            served = std::max(served, bank = std::max(bank, arrival) + access_time);
        }
        delay = served + latency - sc_time_stamp();
        payload.set_response_status(tlm::TLM_OK_RESPONSE);
    }

    bool grant(int /*initiator*/, tlm::tlm_generic_payload & /*payload*/, tlm::tlm_dmi &dmi)
    {
        dmi.set_dmi_ptr(contents.data());
        dmi.set_start_address(0);
        dmi.set_end_address(MEMORY_BYTES - 1);
        dmi.allow_read_write();
        return true;
    }
};

// Returns how long the transfer takes from now.
sc_time transfer(tlm::tlm_initiator_socket<> &socket, tlm::tlm_command command, uint64_t address,
                 void *data, unsigned bytes)
{
    tlm::tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(static_cast<uint8_t *>(data));
    payload.set_data_length(bytes);
    payload.set_streaming_width(bytes);
    sc_time delay;
    socket->b_transport(payload, delay);
    if (payload.is_response_error())
        SC_REPORT_ERROR(socket.name(), payload.get_response_string().c_str());
    return delay;
}

// Scans a frame buffer at a steady rate, which takes half of the memory's time.
struct Display : sc_module {
    tlm_utils::simple_initiator_socket<Display> memory{"memory"};
    sc_in<bool> enable{"enable"};

    explicit Display(const sc_module_name &module_name) : sc_module(module_name)
    {
        sc_spawn([this] { scan(); });
    }

    void scan()
    {
        std::array<uint8_t, ROW_BYTES> pixels{};
        for (uint64_t address = 0;; address = (address + ROW_BYTES) % FRAME_BYTES) {
            while (!enable.read())
                wait(enable.posedge_event());
            transfer(memory, tlm::TLM_READ_COMMAND, address, pixels.data(), ROW_BYTES);
            wait(5, SC_NS);
        }
    }
};

struct Host : sc_module {
    tlm_utils::simple_initiator_socket<Host> memory{"memory"}, registers{"registers"};
    sc_in<bool> interrupt{"interrupt"};
    sc_out<bool> display_on{"display_on"};
    bool passed = false;

    explicit Host(const sc_module_name &module_name) : sc_module(module_name)
    {
        sc_spawn([this] {
            passed = multiply("alone");
            display_on.write(true);
            passed &= multiply("with the display");
            display_on.write(false);
        });
    }

    uint64_t read(uint64_t address)
    {
        uint64_t value = 0;
        wait(transfer(registers, tlm::TLM_READ_COMMAND, address, &value, sizeof value));
        return value;
    }

    void write(uint64_t address, uint64_t value)
    {
        wait(transfer(registers, tlm::TLM_WRITE_COMMAND, address, &value, sizeof value));
    }

    // Tensors 0, 1 and 2 are a, b and c.
    void move_tensor(tlm::tlm_command command, uint64_t tensor, std::vector<float> &matrix)
    {
        uint64_t offset = read(PTO_REG_TENSOR_OFFSET + tensor * PTO_REG_BYTES);
        wait(transfer(memory, command, NPU_BASE + offset, matrix.data(), MATRIX_BYTES));
    }

    bool multiply(const char *title)
    {
        // Small integers, so that the product is exact.
        std::minstd_rand random(read(PTO_REG_LAUNCHES) + 1);
        std::vector<float> a(SIZE * SIZE), b(a), c(a), golden(a);
        for (std::vector<float> *input : {&a, &b})
            for (float &element : *input)
                element = static_cast<float>(random() % 17) - 8;
        for (size_t row = 0; row < SIZE; row++)
            for (size_t k = 0; k < SIZE; k++)
                for (size_t column = 0; column < SIZE; column++)
                    golden[row * SIZE + column] += a[row * SIZE + k] * b[k * SIZE + column];

        move_tensor(tlm::TLM_WRITE_COMMAND, 0, a);
        move_tensor(tlm::TLM_WRITE_COMMAND, 1, b);
        write(PTO_REG_MEMORY_BASE, NPU_BASE);
        double launched_seconds = sc_time_stamp().to_seconds();
        write(PTO_REG_CONTROL, PTO_CONTROL_LAUNCH);
        wait(interrupt.posedge_event());
        double taken_us = (sc_time_stamp().to_seconds() - launched_seconds) * 1e6;
        write(PTO_REG_INTERRUPT, 1);
        move_tensor(tlm::TLM_READ_COMMAND, 2, c);

        bool right = read(PTO_REG_STATUS) == PTO_STATUS_DONE && c == golden;
        std::printf("%-17s %6.2f us to the interrupt, %6lu cycles, golden %s\n", title, taken_us,
                    static_cast<unsigned long>(read(PTO_REG_CYCLES)), right ? "pass" : "FAIL");
        return right;
    }
};

} // namespace

int sc_main(int /*argc*/, char ** /*argv*/)
{
    const char *arguments[] = {"m=256", "n=256", "k=256", "dtype=fp32"};
    pto_chip chip;
    pto_program *matmul = nullptr;
    pto_error error;
    if (pto_chip_load("910b1", &chip, &error) != PTO_OK ||
        pto_kernel_build("matmul", arguments, std::size(arguments), &chip, &matmul, &error) !=
            PTO_OK) {
        std::fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }

    pto::Npu<> npu("npu", chip);
    npu.load(matmul);
    BankedMemory memory("memory");
    Display display("display");
    Host host("host");
    sc_signal<bool> interrupt("interrupt"), display_on("display_on");

    host.registers.bind(npu.control);
    host.memory.bind(memory.socket);
    npu.memory.bind(memory.socket);
    display.memory.bind(memory.socket);
    npu.interrupt(interrupt);
    host.interrupt(interrupt);
    host.display_on(display_on);
    display.enable(display_on);

    sc_start();
    return host.passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
