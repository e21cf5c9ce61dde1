// The only state that is global: the process's analyser, and what each thread is in the middle of.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/analyser.h"

namespace launchcheck {

// A launch on its way through the runtime.
struct RuntimeScope {
    int depth = 0;  // Both runtime layers may see the same call.
    int fetches = 0;
    bool reached_driver = false;
    const void* stub = nullptr;
    std::uint64_t shared = 0;  // 0 outside a call.
    const void* fetched = nullptr;
};

// A run of cuGetProcAddress calls from one module, by which a runtime gives away its age.
struct Lookups {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    int count = 0;
    int highest_version = 0;
};

struct alignas(64) ThreadState {
    bool in_driver = false;    // Another preloaded library may bring the same call past our hooks twice.
    ThreadLog* log = nullptr;  // A thread has one only once there is an analyser.
    RuntimeScope scope;
    event::LastError last_error;
    std::uint32_t driver_failures = 0;
    Lookups lookups;
};

extern constinit thread_local ThreadState this_thread;

// Null until the process first calls CUDA. It is never destroyed: a launch may come at any point of the exit.
extern constinit std::atomic<Analyser*> the_analyser;

// Null only if there is no memory for one.
Analyser* start_analyser() noexcept;

inline Analyser* analyser() {
    auto* current = the_analyser.load(std::memory_order_acquire);
    return current ? current : start_analyser();
}

void run_guarded(void (*work)(Analyser&, const void*), const void* context) noexcept;

// Runs our own work inside a program's call. It leaves errno and the floating-point state as they were, takes little of
// the caller's stack, is no cancellation point, and turns an exception into a blind spot.
template <class Work>
void guarded(const Work& work) noexcept {
    run_guarded([](Analyser& current, const void* context) { (*static_cast<const Work*>(context))(current); }, &work);
}

// Has `change` record a fact in the state, guarded.
template <class Change>
void update(const Change& change) noexcept {
    guarded([&](Analyser& current) { change(current.state()); });
}

// Hands an event to the analyser, guarded. True if a check has explained it.
template <class Event>
bool emit(Event&& event) noexcept {
    bool explained = false;
    guarded([&](Analyser& current) { explained = current.see(event); });
    return explained;
}

template <class... Arguments>
void note_unwatched(fmt::format_string<const Arguments&...> why, const Arguments&... arguments) noexcept {
    guarded([&](Analyser&) { emit(event::Unwatched{format.operator()<Arguments...>(why, arguments...)}); });
}

// For what is found before there is an analyser, or with no need of one.
inline VerboseLog verbose_log() { return VerboseLog{environment_is_verbose()}; }

// After a cuInit that succeeded.
void driver_started(bool by_runtime);

// Where the parent had made that call, if this process was forked after it.
extern constinit const Trace* start_before_fork;
inline bool was_forked() { return start_before_fork != nullptr; }

// For a process that is about to end with no exit. A signal's handler may call it.
void finish_checks_in_time() noexcept;

[[gnu::cold]] ThreadLog* log_with_room() noexcept;
[[gnu::cold]] const Trace* new_site(const void* kind, std::uintptr_t depth) noexcept;

// This thread's log, with room for a record. Null only if there is no memory for one.
[[gnu::always_inline]] inline ThreadLog* ready_log() {
    auto* const log = this_thread.log;
    if (log && log->has_room()) [[likely]]
        return log;
    return log_with_room();
}

// The same, but null for a call that another preloaded library brings past our hooks a second time.
inline ThreadLog* log_for_new_call() { return this_thread.in_driver ? nullptr : ready_log(); }

// The trace of the call that this thread is in. `key` is the site cache's for the other two.
[[gnu::always_inline]] inline const Trace* site_of(ThreadLog& log, std::uint64_t key, const void* kind,
                                                   std::uintptr_t depth) {
    if (const auto* entry = log.sites.find(key, depth)) [[likely]]
        return entry->trace();
    return new_site(kind, depth);
}

// The same, where the key cannot be worked out ahead.
const Trace* site_here(const void* kind, std::uintptr_t depth);

// Lets the checks see all calls so far.
inline void catch_up() {
    guarded([](Analyser& current) { current.reader().catch_up(); });
}

// For any call but a launch, a replay or a tensor's.
template <class Record>
void log_call(const Record& record) {
    auto* const log = ready_log();
    if (!log) return;
    log->append(record);
    if (the_analyser.load()->reader().is_in_line()) catch_up();
}

inline void count(Total total) {
    if (auto* const log = ready_log()) log->count(total);
}

}  // namespace launchcheck
