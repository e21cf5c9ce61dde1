#pragma once

// The door for a static runtime, whose functions cannot be hooked but tell CUPTI of their calls. It makes a launch
// about a tenth slower, so it opens only for a runtime that refuses launches by itself.

#include "intercept/call.h"

namespace launchcheck {

// Notes a call to cuGetProcAddress.
void note_lookup(const void* caller, int version);

void consider_opening_cupti(Watch& watching, const void* caller_of_init);

// CUPTI allows one subscriber, and the program's own comes first.
void yield_cupti(Watch& watching);

namespace hook {

inline CUresult init(DriverCall<unsigned> call, unsigned flags) {
    const auto result = call(flags);
    guarded([&](Watch& watching) {
        if (result == CUDA_SUCCESS) return consider_opening_cupti(watching, call.caller);
        watching.journal().add_blind_spot(
            text("CUDA could not start, so no kernel could run: cuInit returned {}", error_name_and_text({result})));
    });
    return result;
}

template <class... Arguments>
int subscribe(Call<int, Arguments...> call, Arguments... arguments) {
    guarded([](Watch& watching) { yield_cupti(watching); });
    return call(arguments...);
}

}  // namespace hook
}  // namespace launchcheck
