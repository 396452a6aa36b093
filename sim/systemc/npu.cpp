// The module's registers and interrupt.
#include "sim/systemc/npu.hpp"

#include "sim/systemc/launcher.hpp"

#include <cstring>

namespace pto
{

using sc_core::sc_time;
using sc_core::sc_time_stamp;
using sc_core::SC_ZERO_TIME;

namespace
{

// A launch computes values and the golden result on its thread's stack.
constexpr int LAUNCH_STACK_BYTES = 8 << 20;

} // namespace

NpuBase::NpuBase(const sc_core::sc_module_name &module_name, const pto_chip &chip,
                 const NpuConfig &config)
    : sc_module(module_name), interrupt("interrupt"),
      launcher(std::make_unique<Launcher>(chip, config)), clock_mhz(chip.clock_mhz)
{
    sc_core::sc_spawn_options options;
    options.set_stack_size(LAUNCH_STACK_BYTES);
    sc_core::sc_spawn([this] { serve_launches(); }, "serve_launches", &options);
    spawn_method("drive_interrupt", interrupt_changed,
                 [this] { interrupt.write(interrupt_pending && interrupt_enabled); });
}

NpuBase::~NpuBase() = default;

uint64_t NpuBase::load(pto_program *program, std::vector<void *> host_data)
{
    host_data.resize(program->tensors.count);
    programs.push_back({{program, pto_program_destroy}, std::move(host_data)});
    return programs.size() - 1;
}

const pto_program &NpuBase::program(uint64_t number) const
{
    return *programs.at(number).program;
}

const pto_result &NpuBase::result() const
{
    return launcher->result;
}

std::string NpuBase::refusal() const
{
    return status & PTO_STATUS_REFUSED ? launcher->refusal.message : "";
}

tlm::tlm_bw_transport_if<> &NpuBase::backward_interface()
{
    return launcher->initiator;
}

void NpuBase::connect_memory(tlm::tlm_fw_transport_if<> *target)
{
    launcher->initiator.target = target;
}

void NpuBase::serve_launches()
{
    for (;;) {
        while (status != PTO_STATUS_BUSY)
            sc_core::wait(launched);
        sc_core::wait(launch_time - sc_time_stamp());
        const auto &[program, host_data] = programs[selected];
        if (!launcher->run(*program, host_data, memory_base, keep_l2))
            status = PTO_STATUS_DONE | PTO_STATUS_REFUSED;
        else
            status = PTO_STATUS_DONE | (result().faults.count ? PTO_STATUS_FAULT : 0);
        end_time = sc_time_stamp();
        launches++;
        interrupt_pending = true;
        interrupt_changed.notify(SC_ZERO_TIME);
    }
}

pto_tensor *NpuBase::tensor_at(uint64_t address) const
{
    uint64_t index = (address - PTO_REG_TENSOR_OFFSET) / PTO_REG_BYTES;
    if (programs.empty() || index >= programs[selected].program->tensors.count)
        return nullptr;
    return &programs[selected].program->tensors.items[index];
}

bool NpuBase::read_register(uint64_t address, uint64_t *value) const
{
    const sc_time &until = status == PTO_STATUS_BUSY ? sc_time_stamp() : end_time;
    const pto_findings &faults = result().faults;
    const std::pair<uint64_t, uint64_t> registers[] = {
        {PTO_REG_ID, PTO_NPU_ID},
        {PTO_REG_CONTROL, 0},
        {PTO_REG_STATUS, status},
        {PTO_REG_INTERRUPT, interrupt_pending},
        {PTO_REG_INTERRUPT_ENABLE, interrupt_enabled},
        {PTO_REG_PROGRAM, selected},
        {PTO_REG_MEMORY_BASE, memory_base},
        {PTO_REG_TENSOR_COUNT, programs.empty() ? 0 : program(selected).tensors.count},
        {PTO_REG_CYCLES, result().cycles},
        {PTO_REG_TOTAL_CYCLES, Clock(clock_mhz, launch_time).cycle_at(until)},
        {PTO_REG_INSTRUCTIONS, result().instructions},
        {PTO_REG_READ_BYTES, launcher->initiator.read_bytes},
        {PTO_REG_WRITTEN_BYTES, launcher->initiator.written_bytes},
        {PTO_REG_FAULT_KIND, faults.count ? faults.items[0].kind : PTO_KIND_NONE},
        {PTO_REG_LAUNCHES, launches},
    };
    for (const auto &[place, contents] : registers) {
        if (place == address) {
            *value = contents;
            return true;
        }
    }
    const pto_tensor *tensor = tensor_at(address);
    *value = tensor ? tensor->address : 0;
    return tensor != nullptr;
}

tlm::tlm_response_status NpuBase::write_register(uint64_t address, uint64_t value,
                                                 const sc_time &delay)
{
    if (address == PTO_REG_INTERRUPT || address == PTO_REG_INTERRUPT_ENABLE) {
        if (address == PTO_REG_INTERRUPT_ENABLE)
            interrupt_enabled = value & 1;
        else if (value & 1)
            interrupt_pending = false;
        interrupt_changed.notify(SC_ZERO_TIME);
        return tlm::TLM_OK_RESPONSE;
    }
    pto_tensor *tensor = tensor_at(address);
    if (!tensor && address != PTO_REG_CONTROL && address != PTO_REG_PROGRAM &&
        address != PTO_REG_MEMORY_BASE)
        return tlm::TLM_COMMAND_ERROR_RESPONSE;
    bool starts = address == PTO_REG_CONTROL && value & PTO_CONTROL_LAUNCH;
    if (status == PTO_STATUS_BUSY || (starts && programs.empty()) ||
        (address == PTO_REG_PROGRAM && value >= programs.size()))
        return tlm::TLM_GENERIC_ERROR_RESPONSE;
    if (tensor)
        tensor->address = static_cast<int64_t>(value);
    if (address == PTO_REG_PROGRAM)
        selected = value;
    if (address == PTO_REG_MEMORY_BASE)
        memory_base = value;
    if (starts) {
        status = PTO_STATUS_BUSY;
        keep_l2 = value & PTO_CONTROL_KEEP_L2;
        launch_time = sc_time_stamp() + delay;
        launched.notify(SC_ZERO_TIME);
    }
    return tlm::TLM_OK_RESPONSE;
}

tlm::tlm_response_status NpuBase::transfer(tlm::tlm_generic_payload &payload, const sc_time &delay)
{
    unsigned bytes = payload.get_data_length();
    uint64_t within = payload.get_address() % PTO_REG_BYTES,
             address = payload.get_address() - within, value;
    if (bytes != 4 && bytes != PTO_REG_BYTES)
        return tlm::TLM_BURST_ERROR_RESPONSE;
    if (within % bytes || !read_register(address, &value))
        return tlm::TLM_ADDRESS_ERROR_RESPONSE;
    uint8_t *part = reinterpret_cast<uint8_t *>(&value) + within;
    if (payload.is_read())
        std::memcpy(payload.get_data_ptr(), part, bytes);
    if (!payload.is_write())
        return tlm::TLM_OK_RESPONSE;
    if (address == PTO_REG_INTERRUPT) // or a write to its upper half would clear it
        value = 0;
    std::memcpy(part, payload.get_data_ptr(), bytes);
    return write_register(address, value, delay);
}

void NpuBase::access(tlm::tlm_generic_payload &payload, sc_time &delay)
{
    if (payload.get_byte_enable_ptr())
        payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    else if (payload.get_streaming_width() < payload.get_data_length())
        payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
    else
        payload.set_response_status(transfer(payload, delay));
}

unsigned NpuBase::peek(tlm::tlm_generic_payload &payload)
{
    bool served = payload.is_read() && transfer(payload, SC_ZERO_TIME) == tlm::TLM_OK_RESPONSE;
    return served ? payload.get_data_length() : 0;
}

} // namespace pto
