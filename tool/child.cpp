#include "child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace launchcheck {
namespace {

struct Question {
    int signal;
    pid_t sender;
};

// `pkill launchcheck` must not find this process, or the program would never get that signal. The arguments and the
// variables lie between these two addresses.
void drop_name() {
    prctl(PR_SET_NAME, "group witness");
    auto* const end = std::bit_cast<char*>(getauxval(AT_EXECFN));
    if (program_invocation_name < end) std::fill(program_invocation_name, end, '\0');
}

[[noreturn]] void answer_questions(int socket) {
    drop_name();
    for (Question question{}; recv(socket, &question, sizeof question, 0) == sizeof question;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, question.signal);
        const timespec timeout{.tv_nsec = 20'000'000};
        siginfo_t signal{};
        const bool answer = sigtimedwait(&wanted, &signal, &timeout) > 0 && signal.si_pid == question.sender;
        send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

[[noreturn]] void fail(const char* call) { throw std::system_error{errno, std::generic_category(), call}; }

// A shell must see us stop, unless we are told to go on already.
void stop_with_program() {
    sigset_t signals;
    sigpending(&signals);
    if (sigismember(&signals, SIGCONT) != 0) return;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    std::raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &signals, nullptr);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

GroupWitness::GroupWitness() {
    std::array<int, 2> ends{};
    const auto pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
    if (pid < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
    close(ends.at(pid == 0 ? 0 : 1));
    if (pid == 0) answer_questions(ends[1]);
    socket_ = Descriptor{ends[0]};
    pid_ = pid;
}

bool GroupWitness::has_had(int signal, pid_t sender) const {
    const Question question{signal, sender};
    bool answer = false;
    if (send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL) > 0)
        recv(socket_.get(), &answer, sizeof answer, 0);
    return answer;
}

Child::Child(std::vector<std::string> command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (auto& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    // The terminal sends these two to the whole group, and we must stop as the program does.
    sigset_t awaited;
    sigfillset(&awaited);
    for (const int each : {SIGTTIN, SIGTTOU}) sigdelset(&awaited, each);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, &awaited, &mask);
    witness_.emplace();
    signals_ = Descriptor{signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (signals_.get() < 0) fail("signalfd");
    // While SIGCHLD is ignored, there is no status to wait for.
    auto* const on_child = std::signal(SIGCHLD, SIG_DFL);

    // A successful exec closes the pipe, and a failed one sends its errno through it.
    std::array<int, 2> pipe{};
    if (pipe2(pipe.data(), O_CLOEXEC) != 0) fail("pipe");
    pid_ = fork();
    if (pid_ < 0) fail("fork");
    int reason = 0;
    if (pid_ == 0) {
        // SIGKILL cannot be passed on.
        prctl(PR_SET_PDEATHSIG, SIGKILL);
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

void Child::pass_on(const signalfd_siginfo& signal) const {
    const auto number = static_cast<int>(signal.ssi_signo);
    const auto sender = static_cast<pid_t>(signal.ssi_pid);
    if (number == SIGCHLD) return;
    const bool was_for_group = witness_->has_had(number, sender);
    if (sender == pid_ || sender == getpid() || (was_for_group && getpgid(pid_) == getpgrp())) return;
    if (signal.ssi_code == SI_QUEUE) {
        sigqueue(pid_, number, {.sival_ptr = std::bit_cast<void*>(signal.ssi_ptr)});
    } else {
        kill(pid_, number);
    }
}

std::optional<Ending> Child::wait_for(std::chrono::milliseconds time, int news) {
    std::array<pollfd, 2> sources{{{signals_.get(), POLLIN}, {news, POLLIN}}};
    poll(sources.data(), sources.size(), static_cast<int>(time.count()));
    if (signalfd_siginfo signal{}; read(signals_.get(), &signal, sizeof signal) > 0) {
        pass_on(signal);
        if (signal.ssi_signo == SIGTSTP) stop_with_program();
    }
    // The program's orphans are our children too.
    int status = 0;
    for (pid_t ended = 0; ended != pid_;) {
        ended = waitpid(-1, &status, WNOHANG);
        if (ended < 0) fail("waitpid");
        if (ended == 0) return std::nullopt;
    }
    return WIFSIGNALED(status) ? Ending{WTERMSIG(status), true} : Ending{WEXITSTATUS(status)};
}

void unblock_signals() {
    sigset_t all;
    sigfillset(&all);
    for (const timespec at_once{}; sigtimedwait(&all, nullptr, &at_once) > 0;) {
    }
    sigprocmask(SIG_UNBLOCK, &all, nullptr);
}

void die_by(int signal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

}  // namespace launchcheck
