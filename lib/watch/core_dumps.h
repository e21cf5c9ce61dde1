// --faults dump. The driver reads its settings from the environment when it starts.

#pragma once

namespace launchcheck {

// For when the library is loaded, since it is not safe once other threads run.
void arm_core_dump_if_asked();

// The driver writes a dump on a thread of its own, and then aborts the process. A kernel whose warps exit right after a
// bad store even seems to succeed meanwhile, so the process must not end first.
void await_core_dump();

}  // namespace launchcheck
