// --faults dump: the driver's own light core dump.

#pragma once

#include <string>
#include <string_view>

namespace launchcheck {

inline constexpr std::string_view dump_suffix = ".nvcudmp";

// Through the environment, which the driver reads when it starts. With `on_request`, the driver also listens on a
// pipe for `request_core_dump`.
void arm_core_dump(const std::string& folder, bool on_request);

// Dumps the kernels that are running. Returns only if the driver does not end the process.
void request_core_dump();

// The driver leaves its pipe behind.
void remove_core_dump_pipe();

// The driver writes a dump on a thread of its own, and then aborts the process. A kernel whose warps exit right after a
// bad store even seems to succeed meanwhile, so the process must not end first.
void await_core_dump(const std::string& folder);

}  // namespace launchcheck
