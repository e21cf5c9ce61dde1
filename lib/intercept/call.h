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

    Result operator()(Arguments... arguments) const { return next(arguments...); }

    // What a null stream means to this flavour of the function.
    CUstream resolve(CUstream stream) const { return !stream && per_thread_stream ? CU_STREAM_PER_THREAD : stream; }
};

template <class... Arguments>
using DriverCall = Call<CUresult, Arguments...>;

}  // namespace launchcheck
