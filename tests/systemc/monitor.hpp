// Sits between an initiator and a target, and notes each breach of the TLM-2.0 base protocol.
#ifndef PTO_TESTS_SYSTEMC_MONITOR_HPP
#define PTO_TESTS_SYSTEMC_MONITOR_HPP

#include <map>
#include <set>
#include <string>
#include <systemc>
#include <tlm>
#include <tuple>
#include <utility>

class Monitor : public sc_core::sc_module, tlm::tlm_fw_transport_if<>, tlm::tlm_bw_transport_if<>
{
  public:
    tlm::tlm_target_socket<> in{"in"};
    tlm::tlm_initiator_socket<> out{"out"};
    size_t transactions = 0, most_in_flight = 0, longest_bytes = 0;

    explicit Monitor(const sc_core::sc_module_name &module_name) : sc_module(module_name)
    {
        in.bind(*this);
        out.bind(*this);
    }

    // Call when the bus should be quiet. Starts afresh.
    std::set<std::string> take_violations()
    {
        require(live.empty(), "a transaction never ended");
        live.clear();
        request = response = {};
        transactions = most_in_flight = longest_bytes = 0;
        return std::exchange(violations, {});
    }

  private:
    using Payload = tlm::tlm_generic_payload;
    using Time = sc_core::sc_time;
    using Attributes = std::tuple<tlm::tlm_command, uint8_t *, unsigned, unsigned, uint8_t *>;

    struct Transaction {
        Attributes attributes;
        tlm::tlm_phase phase;
        Time time;
    };
    // A hop carries one request and one response at a time.
    struct Channel {
        const Payload *holder = nullptr;
        Time free_at;
    };

    static Attributes attributes_of(const Payload &payload)
    {
        return {payload.get_command(), payload.get_data_ptr(), payload.get_data_length(),
                payload.get_streaming_width(), payload.get_byte_enable_ptr()};
    }

    void require(bool holds, const char *violation)
    {
        if (!holds)
            violations.insert(violation);
    }

    void begin(const Payload &payload, const Time &time)
    {
        require(payload.get_data_ptr() && payload.get_data_length() > 0, "no data");
        require(payload.get_streaming_width() > 0, "no streaming width");
        require(!payload.is_dmi_allowed(), "the DMI hint was not cleared");
        require(payload.get_response_status() == tlm::TLM_INCOMPLETE_RESPONSE,
                "the response status was not cleared");
        require(live.insert({&payload, {attributes_of(payload), tlm::BEGIN_REQ, time}}).second,
                "a payload in flight was sent again");
        transactions++;
        most_in_flight = std::max(most_in_flight, live.size());
        longest_bytes = std::max<size_t>(longest_bytes, payload.get_data_length());
    }

    void end(const Payload &payload)
    {
        require(payload.get_response_status() != tlm::TLM_INCOMPLETE_RESPONSE,
                "no response status");
        require(live[&payload].attributes == attributes_of(payload), "an attribute was changed");
        live.erase(&payload);
    }

    void occupy(Channel &channel, const Payload &payload, const Time &time, const char *violation)
    {
        require(!channel.holder && time >= channel.free_at, violation);
        channel.holder = &payload;
    }

    static void vacate(Channel &channel, const Payload &payload, const Time &time)
    {
        if (channel.holder == &payload)
            channel = {nullptr, time};
    }

    // `completes` is a return of TLM_COMPLETED, which stands for all the phases that are left.
    void transition(const Payload &payload, tlm::tlm_phase phase, bool from_initiator,
                    const Time &delay, bool completes = false)
    {
        Time time = sc_core::sc_time_stamp() + delay;
        require(payload.has_mm() && payload.get_ref_count() > 0, "no memory manager holds it");
        require(completes || from_initiator == (phase == tlm::BEGIN_REQ || phase == tlm::END_RESP),
                "a phase came from the wrong side");
        if (phase == tlm::BEGIN_REQ && !completes) {
            occupy(request, payload, time, "request exclusion");
            return begin(payload, time);
        }
        auto found = live.find(&payload);
        if (found == live.end())
            return require(false, "a phase of no transaction");
        Transaction &transaction = found->second;
        require(time >= transaction.time, "time went backwards");
        require(completes || (phase > transaction.phase &&
                              (phase != tlm::END_RESP || transaction.phase == tlm::BEGIN_RESP)),
                "phases out of order");
        transaction.phase = phase;
        transaction.time = time;
        vacate(request, payload, time);
        if (completes || phase == tlm::END_RESP) {
            vacate(response, payload, time);
            end(payload);
        } else if (phase == tlm::BEGIN_RESP) {
            occupy(response, payload, time, "response exclusion");
        }
    }

    tlm::tlm_sync_enum relay(Payload &payload, tlm::tlm_phase &phase, Time &delay, bool forward)
    {
        bool last = phase == tlm::END_RESP;
        transition(payload, phase, forward, delay);
        tlm::tlm_sync_enum outcome = forward ? out->nb_transport_fw(payload, phase, delay)
                                             : in->nb_transport_bw(payload, phase, delay);
        if (outcome != tlm::TLM_ACCEPTED && !last)
            transition(payload, phase, !forward, delay, outcome == tlm::TLM_COMPLETED);
        return outcome;
    }

    tlm::tlm_sync_enum nb_transport_fw(Payload &payload, tlm::tlm_phase &phase,
                                       Time &delay) override
    {
        return relay(payload, phase, delay, true);
    }

    tlm::tlm_sync_enum nb_transport_bw(Payload &payload, tlm::tlm_phase &phase,
                                       Time &delay) override
    {
        return relay(payload, phase, delay, false);
    }

    void b_transport(Payload &payload, Time &delay) override
    {
        require(sc_core::sc_get_current_process_handle().proc_kind() == sc_core::SC_THREAD_PROC_,
                "blocking transport from outside a thread");
        begin(payload, sc_core::sc_time_stamp() + delay);
        out->b_transport(payload, delay);
        end(payload);
    }

    bool get_direct_mem_ptr(Payload &payload, tlm::tlm_dmi &dmi) override
    {
        require(payload.is_read() || payload.is_write(), "DMI for no command");
        require(!dmi.get_dmi_ptr() && dmi.is_none_allowed(), "a DMI descriptor was not cleared");
        return out->get_direct_mem_ptr(payload, dmi);
    }

    unsigned transport_dbg(Payload &payload) override
    {
        require(payload.get_data_ptr() || !payload.get_data_length(), "no data");
        return out->transport_dbg(payload);
    }

    void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override
    {
        in->invalidate_direct_mem_ptr(first, last);
    }

    std::map<const Payload *, Transaction> live;
    Channel request, response;
    std::set<std::string> violations;
};

#endif
