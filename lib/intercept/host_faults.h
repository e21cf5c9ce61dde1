#pragma once

namespace launchcheck {

// From now on, a SIGSEGV that would end the process is looked at first. It does nothing if the program has a handler.
void listen_for_host_faults();

}  // namespace launchcheck
