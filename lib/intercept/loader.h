#pragma once

// The hooks on the dynamic loader, and our own questions to it.

#include <string>

namespace launchcheck {

// The first in the libraries that were loaded after ours. It allocates nothing.
void* next_definition(const char* symbol);

// Where several libraries define a symbol: the one that the loader would bind the caller to without us, or null.
void* loaders_choice(const std::string& symbol, const std::string& version, const void* caller);

// Either the answer to a dlsym call, or else the real dlsym, to which the call must go on as it came.
struct DlsymRoute {
    void* answer;
    void* jump_to;
};

extern "C" DlsymRoute launchcheck_route_dlsym(void* handle, const char* name, const void* caller) noexcept;
extern "C" int launchcheck_dlclose(void* handle);

}  // namespace launchcheck
