#include "sim/systemc/scheduler.hpp"

extern "C" {
#include "sim/systemc/engine.h"
}

// SystemC's own main refers to this. Neither runs: the command has its own main.
int sc_main(int /*argc*/, char ** /*argv*/)
{
    return EXIT_FAILURE;
}

pto_status pto_systemc_engine(pto_timing *timing, double clock_mhz, void (*poll)(void *context),
                              void *context, pto_error *error)
{
    try {
        // A module cannot be added once the kernel has run, so all launches share this one.
        static auto *scheduler = new pto::Scheduler("npu");
        scheduler->on_step = nullptr;
        if (poll)
            scheduler->on_step = [=] { poll(context); };
        scheduler->start(timing, clock_mhz, error);
        sc_core::sc_start();
        return scheduler->status;
    } catch (const std::exception &failure) {
        return pto_fail(error, PTO_HOST_FAILURE, "SystemC: %s", failure.what());
    }
}
