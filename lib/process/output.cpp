#include "process/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>

#include "model/input.h"
#include "model/text.h"
#include "process/environment.h"

namespace launchcheck {

namespace {

void write_file(const std::string& path, std::string_view content, int mode) {
    constexpr mode_t everyone = 0666;
    const Descriptor file{open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, everyone)};
    if (file.get() < 0 || !write_all(file.get(), content))
        throw InputError{format("cannot write {}: {}", path, std::strerror(errno))};
}

// stdout or stderr, if that is the file.
std::optional<int> standard_stream_at(const std::string& path) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0) return std::nullopt;
    for (const int each : {STDOUT_FILENO, STDERR_FILENO}) {
        struct stat open {};
        if (fstat(each, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino) return each;
    }
    return std::nullopt;
}

}  // namespace

int without_signals(const std::function<int()>& write) {
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    const int reason = write();
    if (reason == EPIPE || reason == EFBIG) {
        const timespec at_once{};
        sigdelset(&signals, reason == EPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&signals, nullptr, &at_once);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return reason;
}

bool write_all(int file, std::string_view content) {
    errno = without_signals([&] {
        while (!content.empty()) {
            const auto written = ::write(file, content.data(), content.size());
            if (written < 0 && errno != EINTR && errno != EAGAIN) return errno;
            if (written > 0) content.remove_prefix(written);
            // Whoever shares the file may have made it non-blocking.
            if (pollfd room{file, POLLOUT}; written < 0) poll(&room, 1, -1);
        }
        return 0;
    });
    return content.empty();
}

bool write_to_stderr(std::string_view content) { return has_stderr() && write_all(STDERR_FILENO, content); }

void replace_file(const std::string& path, std::string_view content) { write_file(path, content, O_TRUNC); }

void append_to_file(const std::string& path, std::string_view content) { write_file(path, content, O_APPEND); }

bool is_stream(const std::string& path) {
    struct stat file {};
    return path.starts_with("/dev/fd/") || path.starts_with("/proc/") || standard_stream_at(path) ||
           (stat(path.c_str(), &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

void write_output(const std::string& path, std::string_view content) {
    // Opening it anew would write at another offset than the program does.
    const auto standard = standard_stream_at(path);
    if (!standard) return write_file(path, content, is_stream(path) ? O_APPEND : O_TRUNC);
    std::fflush(standard == STDOUT_FILENO ? stdout : stderr);
    if (!write_all(*standard, content)) throw InputError{format("cannot write {}: {}", path, std::strerror(errno))};
}

bool wants_colour(int file) { return isatty(file) && value_of("NO_COLOR").empty() && value_of("TERM") != "dumb"; }

void complain(std::string_view message) { write_to_stderr(format("launchcheck: {}\n", printable(message))); }

}  // namespace launchcheck
