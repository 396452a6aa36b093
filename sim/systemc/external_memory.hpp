// The user's memory as one launch sees it: where the tensors are kept, and what answers the L2.
#ifndef PTO_SIM_SYSTEMC_EXTERNAL_MEMORY_HPP
#define PTO_SIM_SYSTEMC_EXTERNAL_MEMORY_HPP

#include "sim/systemc/initiator.hpp"
#include "sim/systemc/scheduler.hpp"

#include <algorithm>
#include <cinttypes>
#include <map>

namespace pto
{

class ExternalMemory : public pto_memory_port
{
  public:
    ExternalMemory(Initiator &bus, Scheduler &engine, const pto_chip &chip, uint64_t base_address)
        : pto_memory_port(), initiator(bus), scheduler(engine), line_bytes(chip.l2.line_bytes),
          base(base_address)
    {
        request = [](pto_memory_port *port, uint32_t token, int64_t address, int64_t bytes,
                     bool writes, uint64_t last_stamp) {
            auto *self = static_cast<ExternalMemory *>(port);
            if (writes)
                self->write(address, bytes, [self, token] { self->scheduler.answer(token); });
            else
                self->read(token, address, bytes, last_stamp);
        };
        await = [](pto_memory_port *port, uint32_t token, uint64_t stamp) {
            return static_cast<ExternalMemory *>(port)->join_fill(token, stamp);
        };
        initiator.on_error = [this](const tlm::tlm_generic_payload &payload) {
            note_failure(payload);
        };
    }

    ExternalMemory(const ExternalMemory &) = delete;
    ExternalMemory &operator=(const ExternalMemory &) = delete;

    // Gives `memory` each tensor's contents at launch.
    pto_status read_tensors(const pto_program &program, pto_memory *memory, pto_error *error)
    {
        for (uint32_t i = 0; i < program.tensors.count; i++) {
            const pto_tensor &tensor = program.tensors.items[i];
            void *provided;
            PTO_TRY(pto_memory_provide(memory, i, &provided, error));
            auto *data = static_cast<uint8_t *>(provided);
            if (initiator.copy(tlm::TLM_READ_COMMAND, base + tensor.address, data, tensor.bytes,
                               error) != PTO_OK)
                return pto_error_context(error, "tensor %s", tensor.name);
            if (tensor.role != PTO_INPUT && tensor.bytes > 0)
                writable[tensor.address + tensor.bytes] = {tensor.address, tensor.bytes, data};
        }
        return PTO_OK;
    }

    // Call from a thread. Writes back the L2's dirty lines, in time, and then the tensors.
    pto_status write_tensors(const pto_l2 *l2, pto_error *error)
    {
        auto write_back = [](void *self, int64_t address, int64_t bytes, bool dirty) {
            if (dirty)
                static_cast<ExternalMemory *>(self)->write(address, bytes, [] {});
        };
        if (!pto_l2_contents(l2, write_back, this))
            return pto_out_of_memory(error);
        initiator.drain();
        if (failure.status != PTO_OK)
            return (*error = failure).status;
        // The scalar unit's stores do not pass through the L2.
        for (const auto &[end, tensor] : writable)
            PTO_TRY(initiator.copy(tlm::TLM_WRITE_COMMAND, base + tensor.address, tensor.data,
                                   tensor.bytes, error));
        return PTO_OK;
    }

    pto_error failure = {}; // the first error response

  private:
    struct Writable {
        int64_t address, bytes;
        uint8_t *data;
    };
    struct Fill {
        uint64_t first_stamp;
        std::vector<uint32_t> waiters;
    };

    void read(uint32_t token, int64_t address, int64_t bytes, uint64_t last_stamp)
    {
        if (last_stamp)
            fills[last_stamp].first_stamp = last_stamp - bytes / line_bytes + 1;
        initiator.submit(base + address, bytes, nullptr, [this, token, last_stamp] {
            scheduler.answer(token);
            if (auto fill = fills.extract(last_stamp))
                for (uint32_t waiter : fill.mapped().waiters)
                    scheduler.answer(waiter);
        });
    }

    // Values are computed before timing, so a write carries its tensors' final bytes. The rest of
    // its lines belongs to others, and is left out.
    void write(int64_t address, int64_t bytes, const std::function<void()> &done)
    {
        auto parts = std::make_shared<size_t>(0);
        for (auto entry = writable.upper_bound(address);
             entry != writable.end() && entry->second.address < address + bytes; ++entry) {
            const auto &[tensor_end, tensor] = *entry;
            int64_t first = std::max(address, tensor.address),
                    end = std::min(address + bytes, tensor_end);
            ++*parts;
            initiator.submit(base + first, end - first, tensor.data + (first - tensor.address),
                             [parts, done] {
                                 if (--*parts == 0)
                                     done();
                             });
        }
        if (*parts == 0)
            done();
    }

    bool join_fill(uint32_t token, uint64_t stamp)
    {
        auto fill = fills.lower_bound(stamp);
        if (fill == fills.end() || fill->second.first_stamp > stamp)
            return false;
        fill->second.waiters.push_back(token);
        return true;
    }

    void note_failure(const tlm::tlm_generic_payload &payload)
    {
        if (failure.status == PTO_OK)
            pto_fault(&failure, PTO_KIND_MEMORY,
                      "the memory answered a %s of %u bytes at 0x%" PRIx64 " with %s",
                      payload.is_write() ? "write" : "read", payload.get_data_length(),
                      static_cast<uint64_t>(payload.get_address()),
                      payload.get_response_string().c_str());
        initiator.cancel();
        scheduler.stop(PTO_FAULT);
    }

    Initiator &initiator;
    Scheduler &scheduler;
    int64_t line_bytes;
    uint64_t base;
    std::map<int64_t, Writable> writable; // by the address of its end
    std::map<uint64_t, Fill> fills;       // in flight, by last stamp
};

} // namespace pto

#endif
