// A handler for SIGSEGV, which explains the host's access to the GPU's memory. It stands in for the default action, and
// to the program it looks like that: a crash reporter that asks whether the signal is free must find it so.

#pragma once

#include <csignal>

namespace launchcheck {

// Installs the handler once, unless the program has a handler of its own or ignores the signal.
void listen_for_host_faults();

// These take the place of libc's functions.
int hiding_sigaction(int signal, const struct sigaction* action, struct sigaction* earlier);
sighandler_t hiding_signal(int signal, sighandler_t handler);
sighandler_t hiding_sysv_signal(int signal, sighandler_t handler);

}  // namespace launchcheck
