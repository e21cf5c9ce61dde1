#include "intercept/host_faults.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "intercept/this_process.h"

namespace launchcheck {
namespace {

constinit std::atomic<long> reporting_thread;

// A report allocates and takes locks, which the fault may have left held. The process must die all the same.
void die_soon() {
    sigevent alarm{.sigev_signo = SIGSEGV, .sigev_notify = SIGEV_SIGNAL};
    const itimerspec patience{.it_value = {.tv_sec = 10}};
    // Before glibc 2.34, the wrappers are in a library of their own.
    if (int timer = 0; syscall(SYS_timer_create, CLOCK_MONOTONIC, &alarm, &timer) == 0)
        syscall(SYS_timer_settime, timer, 0, &patience, nullptr);
}

void on_host_fault(int signal, siginfo_t* information, void* /*context*/) {
    const bool is_access = information && information->si_code > 0;
    if (is_access && the_watch.load()) {
        const auto self = syscall(SYS_gettid);
        if (long first = 0; reporting_thread.compare_exchange_strong(first, self)) {
            die_soon();
            emit(event::HostFaulted{reinterpret_cast<std::uintptr_t>(information->si_addr)});
        } else {
            while (first != self) pause();
        }
    }
    std::signal(signal, SIG_DFL);
    // An access is made again on return, so a core dump shows it as it was.
    if (!is_access) std::raise(signal);
}

}  // namespace

void listen_for_host_faults() {
    static constinit std::atomic<bool> has_looked;
    struct sigaction action {};
    if (has_looked.exchange(true) || sigaction(SIGSEGV, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
    action.sa_sigaction = on_host_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace launchcheck
