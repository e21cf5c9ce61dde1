#include "intercept/loader_gate.h"

#include <link.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace launchcheck {
namespace {

constinit std::atomic<int> threads_in_loader;
constinit std::atomic<int> threads_forking;
constinit std::atomic<unsigned> forks_ended;

// The thread that is waited for may itself need a lock of the waiter's, so no wait is for good. A fork that ends shows
// that nothing is stuck, and many in a row must not use up the patience of a thread that waits for them.
template <class Done>
void wait_briefly(Done is_done) {
    if (is_done()) return;
    for (auto ended = forks_ended.load() - 1; ended != forks_ended;) {
        ended = forks_ended;
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{2};
        while (std::chrono::steady_clock::now() < deadline) {
            if (is_done()) return;
            std::this_thread::sleep_for(std::chrono::microseconds{50});
        }
    }
}

// A thread that is inside already, or is the one that forks, is never held up.
[[gnu::tls_model("initial-exec")]] constinit thread_local int gate_depth = 0;

bool try_to_enter() {
    ++threads_in_loader;
    if (threads_forking == 0) return true;
    --threads_in_loader;
    return false;
}

}  // namespace

void close_loader_gate() {
    ++threads_forking;
    if (gate_depth++ == 0) wait_briefly([] { return threads_in_loader == 0; });
}

void open_loader_gate() {
    --gate_depth;
    --threads_forking;
    ++forks_ended;
}

void open_loader_gate_in_child() {
    --gate_depth;
    threads_forking = 0;
    threads_in_loader = 0;
}

extern "C" decltype(dl_iterate_phdr) __real_dl_iterate_phdr;

extern "C" int __wrap_dl_iterate_phdr(int (*visit)(dl_phdr_info*, std::size_t, void*), void* data) {
    bool has_entered = false;
    if (gate_depth++ == 0) wait_briefly([&] { return has_entered = has_entered || try_to_enter(); });
    const int result = __real_dl_iterate_phdr(visit, data);
    if (has_entered) --threads_in_loader;
    --gate_depth;
    return result;
}

}  // namespace launchcheck
