#pragma once

#include <cuda.h>

#include "intercept/this_process.h"

namespace launchcheck {

// What a handler gets ahead of the call's own arguments. It calls this to pass the call on, unchanged.
template <class Result, class... Arguments>
struct Call {
    Result (*next)(Arguments...);
    const void* caller;
    bool per_thread_stream;
    std::string_view name;  // Without the suffixes of its symbol.

    Result operator()(Arguments... arguments) const { return next(arguments...); }

    // What a null stream means to this flavour of the function.
    CUstream resolve(CUstream stream) const { return !stream && per_thread_stream ? CU_STREAM_PER_THREAD : stream; }
};

template <class... Arguments>
using DriverCall = Call<CUresult, Arguments...>;

// Makes the real call, so that one of our hooks that it meets again only passes it on. It uses no destructor: a
// cancelled thread would unwind through here with another copy of the unwinder than ours.
template <class PassOn>
[[gnu::always_inline]] inline CUresult into_driver(const PassOn& pass_on) {
    this_thread.in_driver = true;
    const auto result = pass_on();
    this_thread.in_driver = false;
    return result;
}

inline void report_result(const ApiCall& call, CUresult result) {
    if (result != CUDA_SUCCESS) ++this_thread.driver_failures;
    guarded([&](Watch& watching) { watching.call_returned(call, {result}); });
}

}  // namespace launchcheck
