#include "probes/worker.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <system_error>

#include "driver/queries.h"
#include "errors/errors.h"
#include "probes/launcher.h"

namespace launchcheck {
namespace {

template <class Message>
bool send_message(int socket, const Message& message) {
    return send(socket, &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

template <class Message>
bool receive_message(int socket, Message& message) {
    return recv(socket, &message, sizeof message, 0) == sizeof message;
}

}  // namespace

int serve_trials(int device) {
    Launcher launcher{start_driver(), device};
    for (Trial trial; receive_message(STDIN_FILENO, trial) && send_message(STDIN_FILENO, launcher.attempt(trial));) {
    }
    return 0;
}

void Worker::start() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw std::system_error{errno, std::generic_category(), "socketpair"};
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    std::array words{std::string{"launchcheck"}, std::string{worker_argument}, std::to_string(device_)};
    const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
    const int error = posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    if (error != 0) throw std::system_error{error, std::generic_category(), "cannot start the probes' process"};
}

void Worker::stop() {
    if (socket_ >= 0) close(socket_);
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    socket_ = -1;
    pid_ = 0;
}

Outcome Worker::attempt(const Trial& trial) {
    constexpr int patience_ms = 120'000;
    if (pid_ == 0) start();
    Outcome outcome;
    pollfd answer{socket_, POLLIN};
    if (!send_message(socket_, trial) || poll(&answer, 1, patience_ms) != 1 || !receive_message(socket_, outcome)) {
        outcome = {.died = true};
    }
    if (outcome.died || is_fatal({outcome.error})) stop();
    return outcome;
}

}  // namespace launchcheck
