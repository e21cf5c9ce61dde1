#include "intercept/host_faults.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

#include "intercept/loader.h"
#include "intercept/this_process.h"

namespace launchcheck {
namespace {

// The definition that the program would call without us.
template <class Function>
class Next {
public:
    constexpr explicit Next(const char* name) : name_{name} {}

    Function* get() {
        if (!function_) function_ = next_definition(name_);
        return reinterpret_cast<Function*>(function_.load());
    }

private:
    const char* name_;
    std::atomic<void*> function_ = nullptr;
};

using Signal = sighandler_t(int, sighandler_t);
constinit Next<int(int, const struct sigaction*, struct sigaction*)> next_sigaction{"sigaction"};
constinit Next<Signal> next_signal{"signal"};
constinit Next<Signal> next_sysv_signal{"__sysv_signal"};
constinit Next<void(int)> next_exit{"_exit"};

// A signal's handler may call them, where the loader must not be asked.
[[gnu::constructor]] void find_signal_functions() {
    next_sigaction.get();
    next_signal.get();
    next_sysv_signal.get();
    next_exit.get();
}

struct sigaction displaced_for_access;
struct sigaction displaced_for_abort;
constinit std::atomic<long> reporting_thread;

struct sigaction& displaced_action(int signal) {
    return signal == SIGSEGV ? displaced_for_access : displaced_for_abort;
}

// A report allocates and takes locks, which the fault may have left held. A timer lets the process die all the same.
void report_in_time(const void* address) {
    sigevent alarm{.sigev_signo = SIGSEGV, .sigev_notify = SIGEV_SIGNAL};
    const itimerspec patience{.it_value = {.tv_sec = 10}};
    int timer = 0;
    // Before glibc 2.34, the wrappers are in a library of their own.
    const bool has_timer = syscall(SYS_timer_create, CLOCK_MONOTONIC, &alarm, &timer) == 0;
    if (has_timer) syscall(SYS_timer_settime, timer, 0, &patience, nullptr);
    emit(event::HostFaulted{reinterpret_cast<std::uintptr_t>(address)});
    if (has_timer) syscall(SYS_timer_delete, timer);
}

void on_host_fault(int signal, siginfo_t* information, void* /*context*/) {
    // A program that got our address past the hooks may call us from its own handler, which then decides.
    struct sigaction action {};
    next_sigaction.get()(signal, nullptr, &action);
    if (action.sa_sigaction != on_host_fault && action.sa_handler != SIG_DFL) return;
    // A handler that was put back by `signal` is given no information.
    const bool is_access = signal == SIGSEGV && (action.sa_flags & SA_SIGINFO) != 0 && information->si_code > 0;
    if (is_access && the_analyser.load()) {
        const auto self = syscall(SYS_gettid);
        if (long first = 0; reporting_thread.compare_exchange_strong(first, self)) {
            report_in_time(information->si_addr);
        } else {
            while (first != self) pause();
        }
    }
    finish_checks_in_time();
    next_sigaction.get()(signal, &displaced_action(signal), nullptr);
    // An access is made again on return, so a core dump shows it as it was.
    if (!is_access) std::raise(signal);
}

sighandler_t hidden(sighandler_t handler) {
    return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(on_host_fault) ? SIG_DFL : handler;
}

}  // namespace

void listen_for_host_faults() {
    static constinit std::atomic<bool> has_looked;
    if (has_looked.exchange(true)) return;
    for (const int signal : {SIGSEGV, SIGABRT}) {
        auto& displaced = displaced_action(signal);
        if (next_sigaction.get()(signal, nullptr, &displaced) != 0 || displaced.sa_handler != SIG_DFL) continue;
        struct sigaction action {};
        action.sa_sigaction = on_host_fault;
        action.sa_flags = SA_SIGINFO | SA_NODEFER;
        next_sigaction.get()(signal, &action, nullptr);
    }
}

int hiding_sigaction(int signal, const struct sigaction* action, struct sigaction* earlier) {
    const int result = next_sigaction.get()(signal, action, earlier);
    if (result == 0 && earlier && earlier->sa_sigaction == on_host_fault) *earlier = displaced_action(signal);
    return result;
}

sighandler_t hiding_signal(int signal, sighandler_t handler) { return hidden(next_signal.get()(signal, handler)); }

sighandler_t hiding_sysv_signal(int signal, sighandler_t handler) {
    return hidden(next_sysv_signal.get()(signal, handler));
}

// Python's multiprocessing ends its children this way.
void exit_at_once(int status) {
    finish_checks_in_time();
    next_exit.get()(status);
    __builtin_unreachable();
}

}  // namespace launchcheck
