#include "group_witness.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>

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

// `pkill launchcheck` must not find it, or the program would never get that signal. The arguments and the variables lie
// between these two addresses.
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
        const timespec patience{.tv_nsec = 20'000'000};
        siginfo_t signal{};
        const bool answer = sigtimedwait(&wanted, &signal, &patience) > 0 && signal.si_pid == question.sender;
        send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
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

}  // namespace launchcheck
