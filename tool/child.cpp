#include "child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "model/text.h"

namespace launchcheck {
namespace {

using namespace std::chrono_literals;

// Empty for a process that has ended, or is another user's.
std::string file_of(pid_t process, std::string_view name) {
    std::ostringstream content;
    content << std::ifstream{format("/proc/{}/{}", process, name)}.rdbuf();
    return content.str();
}

std::string name_of(pid_t process) { return replaced(file_of(process, "comm"), "\n", ""); }

void add_children(pid_t parent, std::vector<pid_t>& processes) {
    std::error_code ended;
    for (std::filesystem::directory_iterator thread{format("/proc/{}/task", parent), ended};
         !ended && thread != end(thread); thread.increment(ended)) {
        std::ifstream children{thread->path() / "children"};
        for (pid_t child = 0; children >> child;) processes.push_back(child);
    }
}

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

Descendants::Descendants() {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (const auto each : all()) leave_out(each);
}

std::vector<pid_t> Descendants::all() const {
    std::vector<pid_t> processes;
    add_children(getpid(), processes);
    std::erase_if(processes, [&](pid_t each) { return others_.contains(each); });
    for (std::size_t i = 0; i < processes.size(); ++i) add_children(processes[i], processes);
    return processes;
}

// Reading a process's map holds up its own calls to mmap, so its variables are asked first.
void Descendants::scan() {
    const auto began = std::chrono::steady_clock::now();
    if (began < next_scan_) return;
    const auto processor_time = std::clock();
    const auto has_library = [](const std::string& content) { return contains_any(content, {"/liblaunchcheck.so"}); };
    for (const auto each : all()) {
        if (with_library_.contains(each) || has_library(file_of(each, "environ"))) continue;
        const auto map = file_of(each, "maps");
        if (has_library(map)) {
            with_library_.insert(each);
        } else if (contains_any(map, {"/libcuda.so"})) {
            unwatched_.insert(name_of(each));
        }
    }
    static_assert(CLOCKS_PER_SEC == 1'000'000);
    next_scan_ = began + 100 * std::chrono::microseconds{std::clock() - processor_time};
}

std::vector<std::string> Descendants::blind_spots() {
    std::vector<pid_t> left;
    for (const auto deadline = std::chrono::steady_clock::now() + 1s;; std::this_thread::sleep_for(5ms)) {
        while (waitpid(-1, nullptr, WNOHANG) > 0) {
        }
        left = all();
        if (left.empty() || std::chrono::steady_clock::now() >= deadline) break;
    }
    std::vector<std::string> lines;
    lines.reserve(unwatched_.size() + 1);
    for (const auto& name : unwatched_)
        lines.push_back(
            format("{} used CUDA, but was started without our LD_PRELOAD, so its launches are not seen", name));
    if (!left.empty())
        lines.push_back(format("{} outlived the program, such as {}, so later launches there are not seen",
                               counted(left.size(), "process"), name_of(left.front())));
    return lines;
}

GroupWitness::GroupWitness() {
    std::array<int, 2> ends{};
    const auto pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
    if (pid < 0) fail("cannot start a process");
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
