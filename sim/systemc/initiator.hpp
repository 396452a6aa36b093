// A TLM-2.0 base-protocol initiator: timed reads and writes of any length, and untimed copies.
#ifndef PTO_SIM_SYSTEMC_INITIATOR_HPP
#define PTO_SIM_SYSTEMC_INITIATOR_HPP

#include "sim/systemc/npu.hpp"
#include "sim/systemc/scheduler.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <deque>
#include <functional>
#include <tlm_utils/peq_with_cb_and_phase.h>

namespace pto
{

using sc_core::sc_time;
using sc_core::SC_ZERO_TIME;

constexpr uint64_t DEBUG_BLOCK_BYTES = 1 << 20;

inline void describe(tlm::tlm_generic_payload &payload, tlm::tlm_command command, uint64_t address,
                     uint8_t *data, uint64_t bytes)
{
    payload.set_command(command);
    payload.set_address(address);
    payload.set_data_ptr(data);
    payload.set_data_length(bytes);
    payload.set_streaming_width(bytes);
    payload.set_byte_enable_ptr(nullptr);
    payload.set_dmi_allowed(false);
    payload.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
}

class Initiator : public sc_core::sc_module,
                  public tlm::tlm_bw_transport_if<>,
                  private tlm::tlm_mm_interface
{
  public:
    Initiator(const sc_core::sc_module_name &module_name, const BusConfig &bus_config)
        : sc_module(module_name), config(bus_config),
          phases("phases", this, &Initiator::phase_arrives)
    {
        if (config.max_transaction_bytes == 0 || config.max_outstanding == 0)
            SC_REPORT_ERROR("ptosim",
                            "max_transaction_bytes and max_outstanding must be at least 1");
        if (config.transport == Transport::non_blocking)
            spawn_method("send_requests", may_send, [this] { send_requests(); });
    }

    // Queues a timed write of `data`, or a read if it is null. `done` is called once all of it has
    // been answered, unless a transaction fails first.
    void submit(uint64_t address, uint64_t bytes, const uint8_t *data, std::function<void()> done)
    {
        jobs.push_back(std::make_shared<Job>(Job{address, bytes, bytes, data, std::move(done)}));
        if (jobs.size() > 1)
            return;
        if (config.transport == Transport::blocking)
            wake_a_worker();
        else
            may_send.notify();
    }

    // Drops what has not been sent.
    void cancel()
    {
        jobs.clear();
        idle.notify(SC_ZERO_TIME);
    }

    // Call from a thread. Returns once nothing is queued or in flight.
    void drain()
    {
        while (in_flight > 0 || !jobs.empty())
            sc_core::wait(idle);
    }

    // Moves bytes in no time: by DMI where it is granted, and otherwise by debug transport.
    pto_status copy(tlm::tlm_command command, uint64_t address, uint8_t *data, uint64_t bytes,
                    pto_error *error)
    {
        bool writes = command == tlm::TLM_WRITE_COMMAND;
        for (uint64_t moved; bytes > 0; address += moved, data += moved, bytes -= moved) {
            tlm::tlm_generic_payload payload;
            tlm::tlm_dmi dmi;
            describe(payload, command, address, data, std::min(bytes, DEBUG_BLOCK_BYTES));
            if (target->get_direct_mem_ptr(payload, dmi) &&
                (writes ? dmi.is_write_allowed() : dmi.is_read_allowed()) &&
                dmi.get_start_address() <= address && address <= dmi.get_end_address()) {
                moved = std::min<uint64_t>(bytes - 1, dmi.get_end_address() - address) + 1;
                uint8_t *direct = dmi.get_dmi_ptr() + (address - dmi.get_start_address());
                std::memcpy(writes ? direct : data, writes ? data : direct, moved);
                continue;
            }
            payload.set_address(address);
            moved = std::min<uint64_t>(target->transport_dbg(payload), bytes);
            if (moved == 0)
                return pto_fault(
                    error, PTO_KIND_MEMORY,
                    "the memory gives neither DMI nor debug transport to %s address 0x%" PRIx64,
                    writes ? "write" : "read", address);
        }
        return PTO_OK;
    }

    tlm::tlm_fw_transport_if<> *target = nullptr;
    std::function<void(const tlm::tlm_generic_payload &)> on_error;
    uint64_t read_bytes = 0, written_bytes = 0; // by timed transactions

  private:
    struct Job {
        uint64_t address, unsent_bytes, unanswered_bytes;
        const uint8_t *data;
        std::function<void()> done;
    };
    struct Transaction : tlm::tlm_generic_payload {
        using tlm_generic_payload::tlm_generic_payload;
        std::shared_ptr<Job> job;
        uint64_t address = 0; // as sent: an interconnect may change the payload's
        std::vector<uint8_t> buffer;
    };

    Transaction &take_next()
    {
        if (spare.empty())
            spare.push_back(&pool.emplace_back(static_cast<tlm::tlm_mm_interface *>(this)));
        Transaction &transaction = *spare.back();
        spare.pop_back();
        Job &job = *(transaction.job = jobs.front());
        uint64_t bytes = std::min(job.unsent_bytes, config.max_transaction_bytes -
                                                        job.address % config.max_transaction_bytes);
        transaction.address = job.address;
        transaction.buffer.resize(bytes);
        describe(transaction, job.data ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND,
                 job.address, transaction.buffer.data(), bytes);
        if (job.data) {
            std::memcpy(transaction.buffer.data(), job.data, bytes);
            job.data += bytes;
        }
        job.address += bytes;
        if ((job.unsent_bytes -= bytes) == 0)
            jobs.pop_front();
        in_flight++;
        transaction.acquire();
        return transaction;
    }

    void complete(Transaction &transaction)
    {
        std::shared_ptr<Job> job = std::move(transaction.job);
        if (transaction.is_response_error()) {
            transaction.set_address(transaction.address);
            on_error(transaction);
        } else {
            (transaction.is_write() ? written_bytes : read_bytes) += transaction.buffer.size();
            if ((job->unanswered_bytes -= transaction.buffer.size()) == 0)
                job->done();
        }
        transaction.release();
        if (--in_flight == 0 && jobs.empty())
            idle.notify(SC_ZERO_TIME);
    }

    // Each worker wakes the next, so transactions leave in order and idle workers cost nothing.
    void wake_a_worker()
    {
        if (!sleeping_workers.empty()) {
            sleeping_workers.back()->notify();
            sleeping_workers.pop_back();
        } else if (workers < config.max_outstanding) {
            workers++;
            sc_core::sc_spawn([this] { work(); }, sc_core::sc_gen_unique_name("worker"));
        }
    }

    void work()
    {
        sc_core::sc_event &woken = worker_events.emplace_back();
        for (;;) {
            while (jobs.empty()) {
                sleeping_workers.push_back(&woken);
                sc_core::wait(woken);
            }
            Transaction &transaction = take_next();
            if (!jobs.empty())
                wake_a_worker();
            sc_time delay = SC_ZERO_TIME;
            target->b_transport(transaction, delay);
            if (delay != SC_ZERO_TIME)
                sc_core::wait(delay);
            complete(transaction);
        }
    }

    void send_requests()
    {
        if (open_request || jobs.empty() || in_flight == config.max_outstanding)
            return;
        Transaction &transaction = *(open_request = &take_next());
        tlm::tlm_phase phase = tlm::BEGIN_REQ;
        sc_time delay = SC_ZERO_TIME;
        tlm::tlm_sync_enum outcome = target->nb_transport_fw(transaction, phase, delay);
        if (outcome == tlm::TLM_COMPLETED)
            phase = tlm::END_RESP;
        if (outcome != tlm::TLM_ACCEPTED)
            phases.notify(transaction, phase, delay);
    }

    // END_RESP stands here for a transaction that the target completed early.
    void phase_arrives(tlm::tlm_generic_payload &payload, const tlm::tlm_phase &phase)
    {
        auto &transaction = static_cast<Transaction &>(payload);
        if (open_request == &transaction)
            open_request = nullptr;
        if (phase == tlm::BEGIN_RESP) {
            tlm::tlm_phase reply = tlm::END_RESP;
            sc_time delay = SC_ZERO_TIME;
            target->nb_transport_fw(transaction, reply, delay);
        }
        if (phase != tlm::END_REQ)
            complete(transaction);
        send_requests();
    }

    tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload &payload, tlm::tlm_phase &phase,
                                       sc_time &delay) override
    {
        if (phase == tlm::END_REQ ||
            phase == tlm::BEGIN_RESP) // any other phase is an ignorable one
            phases.notify(payload, phase, delay);
        return tlm::TLM_ACCEPTED;
    }

    // No pointer outlives the copy that asked for it.
    void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override
    {
    }

    void free(tlm::tlm_generic_payload *payload) override
    {
        payload->reset();
        spare.push_back(static_cast<Transaction *>(payload));
    }

    BusConfig config;
    std::deque<std::shared_ptr<Job>> jobs;
    std::deque<Transaction> pool;
    std::vector<Transaction *> spare;
    unsigned in_flight = 0;
    sc_core::sc_event idle;

    // Blocking transport takes a thread for each transaction in flight.
    unsigned workers = 0;
    std::deque<sc_core::sc_event> worker_events;
    std::vector<sc_core::sc_event *> sleeping_workers;

    // Non-blocking transport has one request open at a time, which is how a target pushes back.
    Transaction *open_request = nullptr;
    sc_core::sc_event may_send;
    tlm_utils::peq_with_cb_and_phase<Initiator> phases;
};

} // namespace pto

#endif
