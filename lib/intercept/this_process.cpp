#include "intercept/this_process.h"

#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "frameworks/nvtx.h"
#include "intercept/loader.h"
#include "json/documents.h"
#include "process/environment.h"
#include "process/processor.h"
#include "process/spare_stack.h"

namespace launchcheck {

constinit thread_local ThreadState this_thread;
constinit std::atomic<Analyser*> the_analyser;
constinit const Trace* start_before_fork = nullptr;

namespace {

constinit std::mutex starting;  // Held while the analyser is made.
constinit std::mutex ticking;   // Held during a tick, so that none comes after the driver has ended.
constinit std::atomic<bool> has_exit_handler;
constinit std::atomic<bool> has_ticker;
constinit std::atomic<pid_t> ticking_process;  // The child of a vfork shares these variables.
constinit bool is_paused = false;              // Under `starting`, since a pause may begin before there is an analyser.
pthread_key_t log_key;

class Undisturbed {
public:
    Undisturbed() {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
        if (!floats_.has_usual_modes()) processor::FloatState{}.set();
    }
    Undisturbed(const Undisturbed&) = delete;
    Undisturbed& operator=(const Undisturbed&) = delete;
    ~Undisturbed() {
        pthread_setcancelstate(cancel_state_, nullptr);
        if (processor::FloatState::current() != floats_) floats_.set();
        errno = errno_;
    }

private:
    int errno_ = errno;
    int cancel_state_ = 0;
    processor::FloatState floats_ = processor::FloatState::current();
};

void tell_of_idle_process() noexcept {
    try {
        const auto log = verbose_log();
        if (!log.is_on()) return;
        const auto driver = Driver::loaded();
        log("{} ends, and no call of its to CUDA was intercepted; {}", program_invocation_name,
            driver ? "it has loaded " + driver->module.path() : "it has no libcuda.so.1 loaded");
    } catch (...) {  // There is no memory for the line.
    }
}

void at_exit(int status, void* /*argument*/) {
    if (!the_analyser.load()) return tell_of_idle_process();
    constexpr int status_bits = 0xff;
    bool failed = false;
    guarded([&](Analyser& current) { failed = current.finish({status & status_bits}); });
    // glibc lets a handler call exit again. It then goes on with the other handlers, and ends with the new status.
    if (failed && (status & status_bits) == 0) std::exit(1);
}

// The child of a fork starts afresh: the parent's locks may be held, and its record is its own.
void in_child() {
    open_loader_gate_in_child();
    std::construct_at(&starting);
    std::construct_at(&ticking);
    if (auto* parents = the_analyser.exchange(nullptr)) start_before_fork = parents->state().start;
    this_thread.log = nullptr;
    has_ticker = false;
    ticking_process = 0;
}

void at_thread_exit(void* /*value*/) {
    if (auto* log = std::exchange(this_thread.log, nullptr))
        guarded([&](Analyser& current) { current.state().log.give_back(*log); });
}

// After pthread_exit in main, a process ends with its last thread. The main one then has no `exe`, but is still listed.
// This opens no file, whose number the program might expect to get.
bool is_last_thread() {
    constexpr nlink_t with_two_threads = 4;
    struct stat status {};
    return stat("/proc/self/task", &status) == 0 && status.st_nlink == with_two_threads &&
           stat("/proc/self/exe", &status) != 0 && errno == ENOENT;
}

// False once the exit has begun.
bool take_turn(Analyser& current, std::chrono::steady_clock::time_point& next_tick) {
    constexpr std::chrono::milliseconds interval{250};
    const auto time_left = std::chrono::ceil<std::chrono::milliseconds>(next_tick - std::chrono::steady_clock::now());
    if (time_left.count() > 0) current.reader().wait_for_news(time_left);
    const std::scoped_lock lock{ticking};
    if (ticking_process == 0) return false;
    const auto now = std::chrono::steady_clock::now();
    const bool is_tick = now >= next_tick;
    if (is_tick) next_tick = now + interval;
    guarded([&](Analyser&) { current.reader().read_in_background(is_tick); });
    if (is_tick) emit(event::TimePassed{});
    return true;
}

// Our thread reads the log, and tells the time. It takes none of the program's signals, and ends when the exit begins
// or no other thread is left.
void start_ticker() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    const auto tick = [](void* /*argument*/) -> void* {
        pthread_setname_np(pthread_self(), "launchcheck");
        // Such a thread does not push the one that woke it off its processor.
        const sched_param priority{};
        pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
        for (auto next_tick = std::chrono::steady_clock::now(); !is_last_thread();) {
            if (!take_turn(*the_analyser.load(), next_tick)) return nullptr;
        }
        ticking_process = 0;
        // The exit handlers run on this thread.
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, nullptr);
        return nullptr;
    };
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ticking_process = getpid();
    // CUDA refuses all calls of a process that was forked after it had started, so there is little to read.
    if (pthread_t thread{}; !was_forked() && pthread_create(&thread, nullptr, tick, nullptr) == 0) {
        pthread_detach(thread);
    } else {
        ticking_process = 0;
        the_analyser.load()->reader().check_in_line();
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void before_driver_ends() {
    if (!the_analyser.load()) return;
    emit(event::WorkEnding{});
    const std::scoped_lock lock{ticking};
    has_ticker = true;  // None is started from now on.
    ticking_process = 0;
}

// Registered before the program's own, so that the summary comes after its last launch.
[[gnu::constructor]] void register_handlers() {
    remember_start();
    on_exit(at_exit, nullptr);
    pthread_atfork(close_loader_gate, open_loader_gate, in_child);
    pthread_key_create(&log_key, at_thread_exit);
}

}  // namespace

Analyser* start_analyser() noexcept {
    const Undisturbed undisturbed;
    with_enough_stack([] {
        try {
            // An analyser begins a record, so there must never be a second one.
            const std::scoped_lock lock{starting};
            if (!the_analyser.load()) {
                auto made = std::make_unique<Analyser>(start_before_fork);
                if (is_paused) made->reader().set_paused(true);
                the_analyser = made.release();
            }
            if (the_analyser.load()->settings().nvtx_pools) become_nvtx_tool();
        } catch (...) {  // The next call tries again.
        }
    });
    return the_analyser;
}

void run_guarded(void (*work)(Analyser&, const void*), const void* context) noexcept {
    const Undisturbed undisturbed;
    auto* current = analyser();
    if (!current) return;
    with_enough_stack([&] {
        try {
            work(*current, context);
        } catch (const std::exception& error) {
            note_skipped_check(current->state(), current->journal(), error.what());
        }
    });
}

void driver_started(bool by_runtime) {
    emit(event::DriverStarted{by_runtime});
    // The driver has registered its own handler by now, so ours runs before it.
    if (!has_exit_handler.exchange(true)) std::atexit(before_driver_ends);
}

void finish_checks_in_time() noexcept {
    const int saved_errno = errno;
    if (ticking_process == getpid()) the_analyser.load()->reader().finish_in_background();
    errno = saved_errno;
}

ThreadLog* log_with_room() noexcept {
    guarded([](Analyser& current) {
        if (!this_thread.log) {
            this_thread.log = &current.state().log.take();
            pthread_setspecific(log_key, this_thread.log);
            if (!has_ticker.exchange(true)) start_ticker();
        }
        if (!this_thread.log->has_room()) current.reader().make_room(*this_thread.log);
    });
    return this_thread.log && this_thread.log->has_room() ? this_thread.log : nullptr;
}

[[gnu::hot]] const Trace* site_here(const void* kind, std::uintptr_t depth) {
    auto* const log = ready_log();
    return log ? site_of(*log, log->sites.key_of(kind, depth), kind, depth) : nullptr;
}

const Trace* new_site(const void* kind, std::uintptr_t depth) noexcept {
    const Trace* trace = nullptr;
    update([&](State& state) { trace = this_thread.log->sites.add(state.tracer, kind, depth); });
    return trace;
}

// The next two are for the Python module, which lets only one thread at a time call them.

// Finishes the checks of all calls so far, and returns the report on those since the last call, as JSON. The text lasts
// until the next call. It is empty if the process has not called CUDA, and null if the report could not be made.
extern "C" [[gnu::visibility("default")]] const char* launchcheck_internal_end_region() {
    if (!the_analyser.load()) return "";
    emit(event::Pausing{});
    const char* text = nullptr;
    guarded([&](Analyser& current) {
        static auto& kept = *new std::string;  // Python may still run during the exit.
        kept = to_json(current.journal().end_region());
        text = kept.c_str();
    });
    return text;
}

extern "C" [[gnu::visibility("default")]] void launchcheck_internal_pause(bool begins) {
    std::unique_lock lock{starting};
    is_paused = begins;
    lock.unlock();
    if (the_analyser.load()) guarded([&](Analyser& current) { current.reader().set_paused(begins); });
}

}  // namespace launchcheck
