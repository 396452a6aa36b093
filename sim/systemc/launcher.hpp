// Carries out the module's launches, from the start of each to the moment for its interrupt.
#ifndef PTO_SIM_SYSTEMC_LAUNCHER_HPP
#define PTO_SIM_SYSTEMC_LAUNCHER_HPP

#include "sim/systemc/external_memory.hpp"

#include <algorithm>
#include <cinttypes>
#include <optional>
#include <utility>

namespace pto
{

// Values are computed on a copy of each tensor, so bytes that can change must belong to only one.
inline pto_status check_layout(const pto_program &program, pto_error *error)
{
    std::vector<const pto_tensor *> sorted;
    for (size_t i = 0; i < program.tensors.count; i++) {
        const pto_tensor &tensor = program.tensors.items[i];
        if (tensor.address < 0 || tensor.address > PTO_MAX_TENSOR_BYTES ||
            tensor.address % PTO_BLOCK_BYTES)
            return pto_fail(error, PTO_BAD_INPUT,
                            "tensor %s is at offset 0x%" PRIx64
                            "; it must be a multiple of %d, up to 0x%" PRIx64,
                            tensor.name, tensor.address, PTO_BLOCK_BYTES, PTO_MAX_TENSOR_BYTES);
        if (tensor.bytes > 0)
            sorted.push_back(&tensor);
    }
    std::sort(sorted.begin(), sorted.end(),
              [](const pto_tensor *a, const pto_tensor *b) { return a->address < b->address; });
    for (auto first = sorted.begin(); first != sorted.end(); ++first)
        for (auto next = first + 1;
             next != sorted.end() && (*next)->address < (*first)->address + (*first)->bytes; ++next)
            if ((*first)->role != PTO_INPUT || (*next)->role != PTO_INPUT)
                return pto_fail(error, PTO_BAD_INPUT,
                                "tensors %s and %s overlap, which only inputs may do",
                                (*first)->name, (*next)->name);
    return PTO_OK;
}

inline void wait_ns(double ns)
{
    sc_core::wait(std::max(ns, 0.0), sc_core::SC_NS);
}

class Launcher
{
  public:
    // Adds modules to the one that is being constructed.
    Launcher(const pto_chip &npu_chip, const NpuConfig &npu_config)
        : initiator("initiator", npu_config.bus), chip(npu_chip), config(npu_config),
          scheduler("scheduler")
    {
    }

    Launcher(const Launcher &) = delete;
    Launcher &operator=(const Launcher &) = delete;
    ~Launcher()
    {
        pto_result_free(&result);
        pto_result_free(&running);
    }

    // Call from a thread. Fills `result`, or returns false with the reason in `refusal`.
    bool run(pto_program &program, const std::vector<void *> &host_data, uint64_t memory_base,
             bool keep_l2)
    {
        if (!keep_l2 || memory_base != base)
            l2.reset();
        base = memory_base;
        initiator.read_bytes = initiator.written_bytes = 0;
        pto_error error = {};
        pto_status status = prepare(program, host_data, &error);
        if (status == PTO_OK)
            status = execute(program, &error);
        if (status == PTO_FAULT)
            status = pto_findings_add(&running.faults, error.kind, error.message)
                         ? PTO_OK
                         : pto_out_of_memory(&error);
        if (status != PTO_OK || running.faults.count)
            l2.reset();
        external.reset();
        memory.reset();
        pto_result_free(&result);
        result = std::exchange(running, {});
        refusal = error;
        return status == PTO_OK;
    }

    Initiator initiator;
    pto_result result = {};
    pto_error refusal = {};

  private:
    using L2 = std::unique_ptr<pto_l2, void (*)(pto_l2 *)>;

    pto_status prepare(pto_program &program, const std::vector<void *> &host_data, pto_error *error)
    {
        PTO_TRY(pto_chip_check(&chip, error));
        PTO_TRY(check_layout(program, error));
        if (base % chip.l2.line_bytes)
            return pto_fail(error, PTO_BAD_INPUT,
                            "the memory base, 0x%" PRIx64
                            ", must be a multiple of l2.line_bytes (%" PRId64 ")",
                            base, chip.l2.line_bytes);
        if (!l2)
            l2.reset(pto_l2_create(&chip));
        if (!l2)
            return pto_out_of_memory(error);
        if (initiator.target ||
            std::any_of(host_data.begin(), host_data.end(), [](void *data) { return data; }))
            pto_trace_replace_inputs(&program);
        pto_memory *created;
        PTO_TRY(pto_memory_create(&program, pto_replay_seed(&program), config.threads, &created,
                                  error));
        memory.reset(created);
        if (initiator.target)
            return external.emplace(initiator, scheduler, chip, base)
                .read_tensors(program, created, error);
        for (uint32_t i = 0; i < host_data.size(); i++)
            if (host_data[i])
                pto_memory_bind(created, i, host_data[i]);
        return PTO_OK;
    }

    pto_status execute(const pto_program &program, pto_error *error)
    {
        pto_run_options options = {};
        options.no_golden = !config.check_golden;
        options.l2 = l2.get();
        options.threads = config.threads;
        options.context = this;
        options.scheduler = [](pto_timing *timing, void *self, pto_error *failure) {
            return static_cast<Launcher *>(self)->schedule(timing, failure);
        };
        // The rest of the cost of launching depends on the cores used, so it is spent afterwards.
        wait_ns(chip.launch.base_ns);
        PTO_TRY(pto_profile_run(config.profile, &program, &chip, memory.get(), &options, &running,
                                error));
        wait_ns(running.launch_us * 1000 - chip.launch.base_ns);
        if (!external || external->failure.status != PTO_OK)
            return PTO_OK;
        PTO_TRY(external->write_tensors(l2.get(), error));
        return mark_l2_clean(error);
    }

    pto_status schedule(pto_timing *timing, pto_error *error)
    {
        if (external)
            pto_timing_set_port(timing, &*external);
        scheduler.start(timing, chip.clock_mhz, error);
        while (scheduler.is_running())
            sc_core::wait(scheduler.ended);
        initiator.cancel();
        initiator.drain();
        if (external && external->failure.status != PTO_OK)
            return (*error = external->failure).status;
        return scheduler.status;
    }

    pto_status mark_l2_clean(pto_error *error)
    {
        L2 clean(pto_l2_create(&chip), pto_l2_destroy);
        auto read_in = [](void *context, int64_t address, int64_t bytes, bool /*dirty*/) {
            L2 &copy = *static_cast<L2 *>(context);
            pto_burst burst = {address, bytes, 1, 0};
            pto_l2_outcome unused;
            if (copy && !pto_l2_access(copy.get(), &burst, PTO_L2_READ, &unused, nullptr, nullptr))
                copy.reset();
        };
        if (!pto_l2_contents(l2.get(), read_in, &clean) || !clean)
            return pto_out_of_memory(error);
        l2 = std::move(clean);
        return PTO_OK;
    }

    pto_chip chip;
    NpuConfig config;
    Scheduler scheduler;
    L2 l2{nullptr, pto_l2_destroy};
    uint64_t base = 0; // of the addresses in L2

    // Of the launch in progress.
    std::unique_ptr<pto_memory, void (*)(pto_memory *)> memory{nullptr, pto_memory_destroy};
    std::optional<ExternalMemory> external;
    pto_result running = {};
};

} // namespace pto

#endif
