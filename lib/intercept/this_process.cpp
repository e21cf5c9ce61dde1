#include "intercept/this_process.h"

#include <pthread.h>

#include <cerrno>
#include <cstdlib>

#include "report/output.h"

namespace launchcheck {

constinit thread_local ThreadState this_thread;
constinit std::atomic<Watch*> the_watch;

namespace {

constinit std::atomic<std::uint32_t> threads_seen;

class Undisturbed {
public:
    Undisturbed() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
    Undisturbed(const Undisturbed&) = delete;
    Undisturbed& operator=(const Undisturbed&) = delete;
    ~Undisturbed() {
        pthread_setcancelstate(cancel_state_, nullptr);
        errno = errno_;
    }

private:
    int errno_ = errno;
    int cancel_state_ = 0;
};

void note_failure(Watch& current, const char* what) noexcept {
    try {
        current.journal().add_blind_spot(text("a check was skipped: {}", what));
    } catch (...) {  // There is no memory left even to say so.
    }
}

void at_exit(int status, void* /*argument*/) {
    if (!the_watch.load()) return;
    constexpr int status_bits = 0xff;
    bool failed = false;
    guarded([&](Watch& current) { failed = current.journal().finish({status & status_bits}); });
    // glibc lets a handler call exit again. It then goes on with the other handlers, and ends with the new status.
    if (failed && (status & status_bits) == 0) std::exit(1);
}

// The child of a fork starts afresh: the parent's locks may be held, and its record is its own.
void in_child() { the_watch.store(nullptr); }

// Registered before the program's own, so that the summary comes after its last launch.
[[gnu::constructor]] void register_handlers() {
    on_exit(at_exit, nullptr);
    pthread_atfork(nullptr, nullptr, in_child);
}

}  // namespace

Watch* start_watch() noexcept {
    const Undisturbed undisturbed;
    try {
        auto fresh = std::make_unique<Watch>();
        Watch* first = nullptr;
        return the_watch.compare_exchange_strong(first, fresh.get()) ? fresh.release() : first;
    } catch (...) {
        return nullptr;
    }
}

void run_guarded(void (*work)(Watch&, const void*), const void* context) noexcept {
    const Undisturbed undisturbed;
    auto* current = watch();
    if (!current) return;
    try {
        work(*current, context);
    } catch (const std::exception& error) {
        note_failure(*current, error.what());
    }
}

std::uint32_t next_thread_number() { return ++threads_seen; }

}  // namespace launchcheck
