// Lets the SystemC kernel schedule the timing engine's events.
#ifndef PTO_SIM_SYSTEMC_SCHEDULER_HPP
#define PTO_SIM_SYSTEMC_SCHEDULER_HPP

#include "sim/systemc/c_api.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <systemc>
#include <vector>

namespace pto
{

using sc_core::sc_time;
using sc_core::sc_time_stamp;

// Instructions and events between two calls of `on_step`, at most.
constexpr uint64_t STEP_WORK = 100000;

// Starts a method process that runs whenever `event` is notified.
inline void spawn_method(const char *name, const sc_core::sc_event &event,
                         std::function<void()> body)
{
    sc_core::sc_spawn_options options;
    options.spawn_method();
    options.set_sensitivity(&event);
    sc_core::sc_spawn(std::move(body), name, &options);
}

// Cycles from a moment on. A period is rarely a whole number of SystemC's ticks, so each edge is
// rounded by itself and no error builds up.
class Clock
{
  public:
    Clock() = default;
    Clock(double clock_mhz, const sc_time &cycle_zero)
        : start(cycle_zero),
          ticks_per_cycle(static_cast<long double>(sc_time(1, sc_core::SC_SEC).value()) / 1e6L /
                          clock_mhz)
    {
    }

    sc_core::sc_time time_of(uint64_t cycle) const
    {
        return start + sc_time::from_value(std::llround(cycle * ticks_per_cycle));
    }

    // The first cycle that does not begin before `time`.
    uint64_t cycle_at(const sc_time &time) const
    {
        if (time <= start)
            return 0;
        auto cycle = static_cast<uint64_t>((time - start).value() / ticks_per_cycle);
        return time_of(cycle) < time ? cycle + 1 : cycle;
    }

  private:
    sc_core::sc_time start;
    long double ticks_per_cycle = 1;
};

class Scheduler : public sc_core::sc_module
{
  public:
    explicit Scheduler(const sc_core::sc_module_name &module_name) : sc_module(module_name)
    {
        spawn_method("step", wake, [this] { step(); });
    }

    // Cycle 0 is now. A failure is described in `error`.
    void start(pto_timing *launch, double clock_mhz, pto_error *launch_error)
    {
        timing = launch;
        error = launch_error;
        clock = Clock(clock_mhz, sc_time_stamp());
        advanced_cycle = 0;
        answers.clear();
        wake.notify(sc_core::SC_ZERO_TIME);
    }

    // Answers one request to the memory port, now. The engine is entered only from `step`, so any
    // process can call this at any moment.
    void answer(uint32_t token)
    {
        answers.push_back(token);
        wake.notify(sc_core::SC_ZERO_TIME);
    }

    // Ends the launch early.
    void stop(pto_status cause)
    {
        if (!timing)
            return;
        timing = nullptr;
        status = cause;
        wake.cancel();
        ended.notify(sc_core::SC_ZERO_TIME);
    }

    bool is_running() const
    {
        return timing != nullptr;
    }

    pto_status status = PTO_OK; // of the last launch
    sc_core::sc_event ended;
    std::function<void()> on_step; // optional

  private:
    void step()
    {
        if (!timing)
            return;
        pto_status outcome = catch_up();
        if (outcome != PTO_OK ||
            (pto_timing_next_cycle(timing) == PTO_NEVER && pto_timing_port_pending(timing) == 0))
            stop(outcome);
    }

    // Handles all that is due, and asks to be woken for what is next.
    pto_status catch_up()
    {
        const sc_time &now = sc_time_stamp();
        for (uint32_t token : answers)
            PTO_TRY(pto_timing_port_answer(timing, token,
                                           std::max(clock.cycle_at(now), advanced_cycle), error));
        answers.clear();
        for (uint64_t cycle; (cycle = pto_timing_next_cycle(timing)) != PTO_NEVER;) {
            sc_time due = clock.time_of(cycle);
            if (due > now) {
                wake.notify(due - now);
                break;
            }
            advanced_cycle = cycle;
            PTO_TRY(pto_timing_advance(timing, cycle, STEP_WORK, error));
            if (on_step)
                on_step();
        }
        return PTO_OK;
    }

    pto_timing *timing = nullptr;
    pto_error *error = nullptr;
    Clock clock;
    uint64_t advanced_cycle = 0;
    std::vector<uint32_t> answers;
    sc_core::sc_event wake;
};

} // namespace pto

#endif
