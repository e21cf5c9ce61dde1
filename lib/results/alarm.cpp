#include "results/alarm.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <random>

#include "model/input.h"
#include "model/text.h"
#include "process/environment.h"

namespace launchcheck {
namespace {

// A datagram has three lines: the variable's value, one of these letters, and the stem.
constexpr char has_no_record = 'n';
constexpr char found_warning = 'w';
constexpr char found_error = 'e';

struct Ancestor {
    std::string socket_name;
    std::string parent;
};

// Containers that share a network can have the same ids, so the name has the time of the process's start too.
std::optional<Ancestor> ancestor(const std::string& pid) {
    constexpr std::size_t parent_field = 2;  // Counted from the end of the command's name.
    constexpr std::size_t start_field = 20;
    try {
        const auto line = read_whole_file(format("/proc/{}/stat", pid), 1 << 20);
        const auto fields = split(std::string_view{line}.substr(line.rfind(')') + 1), ' ');
        return Ancestor{format("launchcheck-{}-{}", pid, fields.at(start_field)), std::string{fields.at(parent_field)}};
    } catch (const InputError&) {
        return std::nullopt;
    }
}

// For bind or connect.
bool attach(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket, std::string_view name) {
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
    return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool connect_to_run(const Descriptor& socket, std::string_view variable) {
    if (!variable.empty()) return attach(connect, socket, split(variable, ' ').front());
    for (auto each = ancestor(format("{}", getppid())); each; each = ancestor(each->parent)) {
        if (attach(connect, socket, each->socket_name)) return true;
    }
    return false;
}

char letter_of(const Alarm& alarm) {
    return !alarm.found ? has_no_record : alarm.found == Severity::error ? found_error : found_warning;
}

std::string folder_for(const Alarm& alarm, const std::string& run_stem) {
    return format("{}.alarm-{}", run_stem, letter_of(alarm));
}

}  // namespace

void send_alarm(const Alarm& alarm, const std::string& run_stem) {
    const Descriptor sender{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    const auto variable = value_of(alarm_variable);
    if (!connect_to_run(sender, variable)) {
        if (alarm.stem.empty() && !run_stem.empty()) mkdir(folder_for(alarm, run_stem).c_str(), S_IRWXU);
        return;
    }
    // The socket's queue is short, and `run` may have been stopped. The program must not hang for that.
    const timeval timeout{.tv_sec = 5};
    setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    const auto message = format("{}\n{}\n{}", variable, letter_of(alarm), alarm.stem);
    while (send(sender.get(), message.data(), message.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
    }
}

AlarmListener::AlarmListener(std::string run_stem)
    : run_stem_{std::move(run_stem)}, socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)} {
    std::random_device random;
    const auto self = ancestor(format("{}", getpid()));
    const auto name = self ? self->socket_name : format("launchcheck-{}", random());
    value_ = format("{} {:08x}{:08x}", name, random(), random());
    const int on = 1;
    if (setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 || !attach(bind, socket_, name))
        socket_ = Descriptor{};
}

std::vector<Alarm> AlarmListener::take() {
    std::vector<Alarm> alarms;
    for (const auto& each : {Alarm{}, Alarm{Severity::warning}, Alarm{Severity::error}}) {
        if (rmdir(folder_for(each, run_stem_).c_str()) == 0) alarms.push_back(each);
    }
    while (true) {
        std::array<char, 2 * std::size_t{PATH_MAX}> content;
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
        iovec part{content.data(), content.size()};
        msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = control.size()};
        const auto size = recvmsg(socket_.get(), &message, 0);
        if (size < 0) return alarms;
        ucred sender{};
        std::memcpy(&sender, CMSG_DATA(reinterpret_cast<cmsghdr*>(&control)), sizeof sender);
        const std::string_view whole{content.data(), static_cast<std::size_t>(size)};
        const auto lines = split(whole, '\n');
        if (lines.size() < 3 || lines[1].size() != 1 || (lines[0] != value_ && sender.uid != getuid())) continue;
        auto& alarm = alarms.emplace_back(Alarm{.stem = std::string{whole.substr(lines[0].size() + 3)}});
        if (lines[1][0] != has_no_record)
            alarm.found = lines[1][0] == found_error ? Severity::error : Severity::warning;
    }
}

}  // namespace launchcheck
