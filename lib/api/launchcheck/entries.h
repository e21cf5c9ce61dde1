// What liblaunchcheck_api.so exports. Only plain C types cross here, so a program may use any compiler and any C++
// library. This is for launchcheck.h to call: it stays binary compatible, but is not an interface to write against.

#pragma once

#include <cstdint>

extern "C" {

struct launchcheck_kernel;

struct launchcheck_launch {
    std::uint32_t grid[3];
    std::uint32_t block[3];
    std::uint32_t cluster[3];  // All zeros for none.
    std::uint32_t cooperative;
    std::uint64_t shared;
};

struct launchcheck_finding {
    const char* rule;
    const char* message;
    const char* text;
    const launchcheck_launch* fix;  // Null if no launch nearby works.
    std::uint32_t fix_max_dynamic_shared;
    std::uint32_t fix_non_portable_cluster;
    std::uint32_t is_error;
};

// Takes a call's answers, which last only until each function returns. A call that fails gives `failure` its reason.
struct launchcheck_sink {
    void* self;
    void (*failure)(void* self, const char* reason);
    void (*text)(void* self, const char* text);
    void (*finding)(void* self, const launchcheck_finding* finding);
};

#pragma GCC visibility push(default)

launchcheck_kernel* launchcheck_live_kernel(void* function, const launchcheck_sink* sink);
launchcheck_kernel* launchcheck_binary_kernel(const char* device, const char* file, const char* name,
                                              const launchcheck_sink* sink);
launchcheck_kernel* launchcheck_described_kernel(const char* device, std::uint32_t registers,
                                                 std::uint32_t static_shared, const launchcheck_sink* sink);
launchcheck_kernel* launchcheck_opted_in_kernel(const launchcheck_kernel* kernel, std::uint32_t max_dynamic_shared,
                                                std::uint32_t non_portable_cluster, const launchcheck_sink* sink);
void launchcheck_free_kernel(launchcheck_kernel* kernel);

// Returns the driver's code. Each `text` is a blind spot.
int launchcheck_check(const launchcheck_kernel* kernel, const launchcheck_launch* launch, const launchcheck_sink* sink);
std::uint32_t launchcheck_largest_block(const launchcheck_kernel* kernel, std::uint64_t shared,
                                        const launchcheck_sink* sink);
int launchcheck_explain(int code, const launchcheck_sink* sink);

#pragma GCC visibility pop
}
