#include "child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace launchcheck {
namespace {

[[noreturn]] void fail(const char* call) { throw std::system_error{errno, std::generic_category(), call}; }

}  // namespace

Child::Child(std::vector<std::string> command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (auto& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    sigemptyset(&awaited_);
    for (const int each : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM})
        sigaddset(&awaited_, each);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, &awaited_, &mask);
    // While SIGCHLD is ignored, there is no status to wait for.
    auto* const on_child = std::signal(SIGCHLD, SIG_DFL);

    // A successful exec closes the pipe, and a failed one sends its errno through it.
    std::array<int, 2> pipe{};
    if (pipe2(pipe.data(), O_CLOEXEC) != 0) fail("pipe");
    pid_ = fork();
    if (pid_ < 0) fail("fork");
    int reason = 0;
    if (pid_ == 0) {
        std::signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, nullptr);
        execvp(arguments[0], arguments.data());
        reason = errno;
        _exit(write(pipe[1], &reason, sizeof reason) > 0 ? 1 : 2);
    }
    close(pipe[1]);
    const bool failed = read(pipe[0], &reason, sizeof reason) > 0;
    close(pipe[0]);
    if (!failed) return;
    waitpid(pid_, nullptr, 0);
    throw ExecError{reason};
}

std::optional<Ending> Child::wait_for(std::chrono::milliseconds time) {
    const timespec limit{time.count() / 1000, time.count() % 1000 * 1'000'000};
    siginfo_t signal{};
    if (sigtimedwait(&awaited_, &signal, &limit) > 0 && signal.si_signo != SIGCHLD) {
        // The terminal sends its signals to the whole process group, so the program has had those already.
        if (signal.si_code != SI_KERNEL && signal.si_pid != pid_) kill(pid_, signal.si_signo);
    }
    int status = 0;
    const auto ended = waitpid(pid_, &status, WNOHANG);
    if (ended < 0) fail("waitpid");
    if (ended == 0) return std::nullopt;
    return WIFSIGNALED(status) ? Ending{WTERMSIG(status), true} : Ending{WEXITSTATUS(status)};
}

}  // namespace launchcheck
