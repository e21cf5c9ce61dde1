// The ways in which the host ends a process with no exit: SIGSEGV, SIGABRT and _exit. Each first lets the checks of the
// log finish, and the handler explains the host's access to the GPU's memory. The handler stands in for the default
// action, and to the program it looks like that: a crash reporter that asks whether a signal is free must find it so.

#pragma once

#include <csignal>

namespace launchcheck {

// Installs the handler once, for each signal that the program neither handles nor ignores.
void listen_for_host_faults();

// These take the place of libc's functions.
int hiding_sigaction(int signal, const struct sigaction* action, struct sigaction* earlier);
sighandler_t hiding_signal(int signal, sighandler_t handler);
sighandler_t hiding_sysv_signal(int signal, sighandler_t handler);
[[noreturn]] void exit_at_once(int status);

}  // namespace launchcheck
