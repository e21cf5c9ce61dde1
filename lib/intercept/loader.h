#pragma once

#include <string>

namespace launchcheck {

// glibc's fork leaves the lock of dl_iterate_phdr as it is. Had one of our hooks held it on another thread, the child
// would hang at its next dlopen or exception. So the linker sends every such call in this library, the unwinder's and
// libbacktrace's too, through a gate that is closed while a thread forks.

void close_loader_gate();
void open_loader_gate();
void open_loader_gate_in_child();

// The hooks on the dynamic loader, and our own questions to it.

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
