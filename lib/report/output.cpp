#include "report/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "model/input_error.h"
#include "model/text.h"
#include "report/terminal.h"

namespace launchcheck {
namespace {

void write_file(const std::string& path, std::string_view content, int mode) {
    constexpr mode_t everyone = 0666;
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, everyone);
    const bool written = file >= 0 && write_all(file, content);
    const int reason = errno;
    if (file >= 0) close(file);
    if (!written) throw InputError{text("cannot write {}: {}", path, std::strerror(reason))};
}

}  // namespace

bool write_all(int file, std::string_view content) {
    // A pipe with no reader raises SIGPIPE, which would end a program that wrote nothing itself.
    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    int reason = 0;
    while (!content.empty() && (reason == 0 || reason == EINTR)) {
        const auto written = ::write(file, content.data(), content.size());
        reason = written < 0 ? errno : 0;
        if (written > 0) content.remove_prefix(written);
    }
    const timespec at_once{};
    if (reason == EPIPE) sigtimedwait(&broken_pipe, nullptr, &at_once);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    errno = reason;
    return content.empty();
}

void replace_file(const std::string& path, std::string_view content) { write_file(path, content, O_TRUNC); }

void append_to_file(const std::string& path, std::string_view content) { write_file(path, content, O_APPEND); }

void complain(std::string_view message) { write_all(STDERR_FILENO, text("launchcheck: {}\n", printable(message))); }

}  // namespace launchcheck
