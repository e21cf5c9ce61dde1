#pragma once

#include <sys/types.h>

#include "process/output.h"

namespace launchcheck {

// A signal does not say whether it was sent to a process or to its whole group. So this second process stays in our
// group and does nothing: a signal that it has had too was the group's. It ends with us.
class GroupWitness {
public:
    // The signals of interest must be blocked. Throws std::system_error.
    GroupWitness();

    // Takes up to 20 ms if it has not.
    bool has_had(int signal, pid_t sender) const;

    pid_t pid() const { return pid_; }

private:
    pid_t pid_ = 0;
    Descriptor socket_;
};

}  // namespace launchcheck
