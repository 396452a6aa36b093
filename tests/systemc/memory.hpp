// A memory that is one server with a fixed latency behind it, so its times have closed formulas.
#ifndef PTO_TESTS_SYSTEMC_MEMORY_HPP
#define PTO_TESTS_SYSTEMC_MEMORY_HPP

#include <algorithm>
#include <deque>
#include <map>
#include <systemc>
#include <tlm>
#include <tlm_utils/multi_passthrough_target_socket.h>
#include <tlm_utils/peq_with_cb_and_phase.h>
#include <utility>
#include <vector>

// The ways in which the base protocol lets a target answer BEGIN_REQ.
enum class Style { four_calls, returns_end_req, skips_end_req, completes };

struct Behaviour {
    double service_ns = 1, latency_ns = 10; // for each transaction
    Style style = Style::four_calls;
    bool waits = false;                // in blocking transport, rather than annotating
    uint64_t dmi_page_bytes = 1 << 16; // 0 refuses DMI
    unsigned debug_bytes = 0;          // the most that one debug transport moves
    uint64_t bad_address = UINT64_MAX; // a timed transaction that touches it fails
};

class Memory : public sc_core::sc_module
{
  public:
    tlm_utils::multi_passthrough_target_socket<Memory> socket{"socket"};
    std::vector<uint8_t> contents = std::vector<uint8_t>(16 << 20);
    std::vector<uint8_t> timed_contents = contents; // as timed writes alone leave it
    Behaviour behaviour;

    explicit Memory(const sc_core::sc_module_name &module_name) : sc_module(module_name)
    {
        socket.register_b_transport(this, &Memory::blocking);
        socket.register_nb_transport_fw(this, &Memory::non_blocking);
        socket.register_get_direct_mem_ptr(this, &Memory::grant);
        socket.register_transport_dbg(this, &Memory::debug);
    }

  private:
    using Payload = tlm::tlm_generic_payload;
    using Time = sc_core::sc_time;

    void copy(Payload &payload, uint64_t bytes)
    {
        if (payload.is_write())
            std::copy_n(payload.get_data_ptr(), bytes, &contents[payload.get_address()]);
        else
            std::copy_n(&contents[payload.get_address()], bytes, payload.get_data_ptr());
    }

    // Returns the time from now until the server has finished with it.
    Time serve(Payload &payload, const Time &delay)
    {
        uint64_t address = payload.get_address(), bytes = payload.get_data_length();
        bool fails = address + bytes > contents.size() || behaviour.bad_address - address < bytes;
        payload.set_response_status(fails ? tlm::TLM_ADDRESS_ERROR_RESPONSE : tlm::TLM_OK_RESPONSE);
        if (!fails)
            copy(payload, bytes);
        if (!fails && payload.is_write())
            std::copy_n(payload.get_data_ptr(), bytes, &timed_contents[address]);
        payload.set_address(address % 4096); // as an interconnect may
        free_at = std::max(free_at, sc_core::sc_time_stamp() + delay) +
                  Time(behaviour.service_ns, sc_core::SC_NS);
        return free_at - sc_core::sc_time_stamp();
    }

    Time latency() const
    {
        return {behaviour.latency_ns, sc_core::SC_NS};
    }

    void blocking(int /*port*/, Payload &payload, Time &delay)
    {
        delay = serve(payload, delay) + latency();
        if (behaviour.waits)
            wait(std::exchange(delay, sc_core::SC_ZERO_TIME));
    }

    tlm::tlm_sync_enum non_blocking(int port, Payload &payload, tlm::tlm_phase &phase, Time &delay)
    {
        if (phase == tlm::END_RESP) {
            responses[port].pop_front();
            if (!responses[port].empty())
                due.notify(*responses[port].front(), tlm::END_RESP, delay);
            return tlm::TLM_COMPLETED;
        }
        Time served = serve(payload, delay);
        if (behaviour.style == Style::completes) {
            delay = served + latency();
            return tlm::TLM_COMPLETED;
        }
        port_of[&payload] = port;
        if (behaviour.style == Style::four_calls)
            due.notify(payload, tlm::END_REQ, served);
        due.notify(payload, tlm::BEGIN_RESP, served + latency());
        if (behaviour.style != Style::returns_end_req)
            return tlm::TLM_ACCEPTED;
        phase = tlm::END_REQ;
        delay = served;
        return tlm::TLM_UPDATED;
    }

    // END_RESP here means that the response before this one has ended.
    void send(Payload &payload, const tlm::tlm_phase &event)
    {
        int port = port_of[&payload];
        if (event == tlm::BEGIN_RESP) {
            responses[port].push_back(&payload);
            if (responses[port].size() > 1)
                return;
        }
        tlm::tlm_phase phase = event == tlm::END_REQ ? tlm::END_REQ : tlm::BEGIN_RESP;
        Time delay;
        socket[port]->nb_transport_bw(payload, phase, delay);
    }

    bool grant(int /*port*/, Payload &payload, tlm::tlm_dmi &dmi)
    {
        if (!behaviour.dmi_page_bytes || payload.get_address() >= contents.size())
            return false;
        uint64_t page = payload.get_address() - payload.get_address() % behaviour.dmi_page_bytes;
        dmi.set_dmi_ptr(&contents[page]);
        dmi.set_start_address(page);
        dmi.set_end_address(page + behaviour.dmi_page_bytes - 1);
        dmi.allow_read_write();
        return true;
    }

    unsigned debug(int /*port*/, Payload &payload)
    {
        unsigned bytes = std::min(payload.get_data_length(), behaviour.debug_bytes);
        if (payload.get_address() + bytes > contents.size())
            return 0;
        copy(payload, bytes);
        return bytes;
    }

    Time free_at;
    tlm_utils::peq_with_cb_and_phase<Memory> due{"due", this, &Memory::send};
    std::map<const Payload *, int> port_of;
    std::map<int, std::deque<Payload *>> responses;
};

#endif
