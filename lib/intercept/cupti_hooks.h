// The layer for a static runtime, whose functions cannot be hooked but tell CUPTI of their calls. It makes a launch
// about a tenth slower, so it opens only for a runtime that refuses launches by itself.
#pragma once

#include "intercept/call.h"

namespace launchcheck {

// Notes a call to cuGetProcAddress.
void note_lookup(const void* caller, int version);

void consider_opening_cupti(const Analyser& current, const void* caller_of_init);

// CUPTI allows one subscriber, and the program's own comes first.
void yield_cupti(Analyser& current);

namespace hook {

template <class... Arguments>
int subscribe(Call<int, Arguments...> call, Arguments... arguments) {
    guarded([](Analyser& current) { yield_cupti(current); });
    return call(arguments...);
}

}  // namespace hook
// The caller's module, if it holds a runtime. Before its cuInit, a runtime looks up hundreds of functions, none in a
// version later than its own.
std::optional<LoadedModule> runtime_at(const void* caller, const Lookups& lookups);

}  // namespace launchcheck
