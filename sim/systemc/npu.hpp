// The NPU as a SystemC module. docs/systemc.md describes its sockets and registers.
#ifndef PTO_SIM_SYSTEMC_NPU_HPP
#define PTO_SIM_SYSTEMC_NPU_HPP

#include "sim/systemc/c_api.hpp"
#include "sim/systemc/registers.h"

#include <deque>
#include <memory>
#include <string>
#include <systemc>
#include <tlm>
#include <tlm_utils/simple_target_socket.h>
#include <vector>

namespace pto
{

enum class Transport { blocking, non_blocking };

// How the memory socket is driven.
struct BusConfig {
    Transport transport = Transport::blocking;
    uint64_t max_transaction_bytes = 512; // nor does a transaction cross a multiple of this
    unsigned max_outstanding = 256;
};

struct NpuConfig {
    BusConfig bus;
    int threads = 0; // that compute values; 0 for all the host's cores
    bool check_golden = true;
    pto_profile *profile = nullptr; // gets every launch, for timelines and waveforms
};

class Launcher;

// All of the module but its sockets, whose widths are template parameters.
class NpuBase : public sc_core::sc_module
{
  public:
    sc_core::sc_out<bool> interrupt;

    ~NpuBase() override;

    // Takes over a program, and returns its number for PTO_REG_PROGRAM. While the memory socket is
    // unbound, a tensor lives in `host_data` where that is not null, and is otherwise seeded
    // random.
    uint64_t load(pto_program *program, std::vector<void *> host_data = {});
    const pto_program &program(uint64_t number) const;

    // Of the last launch that ended: its statistics and findings, and why it was refused if it was.
    const pto_result &result() const;
    std::string refusal() const;

  protected:
    NpuBase(const sc_core::sc_module_name &module_name, const pto_chip &chip,
            const NpuConfig &config);

    tlm::tlm_bw_transport_if<> &backward_interface();
    void connect_memory(tlm::tlm_fw_transport_if<> *target);
    void access(tlm::tlm_generic_payload &payload, sc_core::sc_time &delay);
    unsigned peek(tlm::tlm_generic_payload &payload);

  private:
    struct Loaded {
        std::unique_ptr<pto_program, void (*)(pto_program *)> program;
        std::vector<void *> host_data;
    };

    tlm::tlm_response_status transfer(tlm::tlm_generic_payload &payload,
                                      const sc_core::sc_time &delay);
    pto_tensor *tensor_at(uint64_t address) const;
    bool read_register(uint64_t address, uint64_t *value) const;
    tlm::tlm_response_status write_register(uint64_t address, uint64_t value,
                                            const sc_core::sc_time &delay);
    void serve_launches();

    std::deque<Loaded> programs;        // a load during a launch must not move the others
    std::unique_ptr<Launcher> launcher; // destroyed first: an unfinished launch uses its program
    double clock_mhz;
    uint64_t status = 0, selected = 0, memory_base = 0, launches = 0;
    bool keep_l2 = false, interrupt_pending = false, interrupt_enabled = true;
    sc_core::sc_time launch_time, end_time;
    sc_core::sc_event launched, interrupt_changed;
};

template <unsigned MemoryBits = 32, unsigned ControlBits = 32> class Npu : public NpuBase
{
  public:
    tlm_utils::simple_target_socket<Npu, ControlBits> control;
    // Left unbound, the chip uses its built-in HBM.
    tlm::tlm_initiator_socket<MemoryBits, tlm::tlm_base_protocol_types, 1,
                              sc_core::SC_ZERO_OR_MORE_BOUND>
        memory;

    Npu(const sc_core::sc_module_name &module_name, const pto_chip &chip,
        const NpuConfig &config = {})
        : NpuBase(module_name, chip, config), control("control"), memory("memory")
    {
        control.register_b_transport(this, &Npu::access);
        control.register_transport_dbg(this, &Npu::peek);
        memory.bind(backward_interface());
    }

  private:
    void end_of_elaboration() override
    {
        if (memory.size() > 0)
            connect_memory(memory[0]);
    }
};

} // namespace pto

#endif
