// A second way from a watched process to `launchcheck run`, beside its record. It is a datagram to an abstract socket,
// so it needs no file and no rights. The socket is named after the process of `run`, so it needs no variable either.
// A process with no free descriptor makes an empty folder beside the record of `run` instead.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "process/output.h"

namespace launchcheck {

// The socket's name and a secret. Without the secret, `run` listens only to its own user.
inline constexpr const char* alarm_variable = "LAUNCHCHECK_INTERNAL_ALARM";

struct Alarm {
    std::optional<Severity> found;  // Nothing for a process that only says that it has no record.
    std::string stem;               // Of the record that should hold the finding. May be empty.
};

// To the innermost `run` around this process, if there is one. `run_stem` is that one's record, where it is known.
void send_alarm(const Alarm& alarm, const std::string& run_stem);

class AlarmListener {
public:
    explicit AlarmListener(std::string run_stem);

    // A sandbox may forbid sockets.
    bool is_open() const { return socket_.get() >= 0; }
    const std::string& variables_value() const { return value_; }
    int descriptor() const { return socket_.get(); }

    // The alarms that have come since the last call.
    std::vector<Alarm> take();

private:
    std::string run_stem_;
    Descriptor socket_;
    std::string value_;
};

}  // namespace launchcheck
