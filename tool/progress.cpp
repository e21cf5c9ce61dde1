#include "progress.h"

#include <unistd.h>

#include <chrono>
#include <utility>

#include "model/text.h"
#include "process/environment.h"
#include "process/output.h"

namespace launchcheck {

Progress::Progress(std::string task) : task_{std::move(task)} {
    if (isatty(STDERR_FILENO) != 0 && value_of("TERM") != "dumb") thread_ = std::thread{&Progress::keep_showing, this};
}

Progress::~Progress() {
    std::unique_lock lock{mutex_};
    has_ended_ = true;
    erase();
    lock.unlock();
    ending_.notify_one();
    if (thread_.joinable()) thread_.join();
}

void Progress::set(std::string task) {
    const std::scoped_lock lock{mutex_};
    task_ = std::move(task);
}

void Progress::complain(std::string_view message) {
    const std::scoped_lock lock{mutex_};
    erase();
    launchcheck::complain(message);
}

void Progress::keep_showing() {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    std::unique_lock lock{mutex_};
    for (auto pause = 2000ms; !ending_.wait_for(lock, pause, [&] { return has_ended_; }); pause = 200ms) {
        const auto seconds = (std::chrono::steady_clock::now() - start) / 1s;
        // The terminal is told not to wrap, since only its last line could be erased.
        write_all(STDERR_FILENO, format("\r\033[K\033[?7l{} s: {}\033[?7h", seconds, printable(task_)));
        is_shown_ = true;
    }
}

void Progress::erase() {
    if (std::exchange(is_shown_, false)) write_all(STDERR_FILENO, "\r\033[K");
}

}  // namespace launchcheck
