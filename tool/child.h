// The processes of `launchcheck run`: the program, and those that it starts.

#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "model/report.h"
#include "process/output.h"

namespace launchcheck {

// Finds the program's processes whose launches `run` cannot see: those that use CUDA without our library, and those
// that outlive the program. It makes this process their subreaper, so that an orphan stays among its descendants.
class Descendants {
public:
    // Our children so far are not the program's.
    Descendants();

    void leave_out(pid_t own) { others_.insert(own); }

    // For while the program runs. Scans are spaced so that they take about 1% of a processor.
    void scan();

    // For after the program's end. Helpers often end a moment after their parent, so this waits up to a second.
    std::vector<std::string> blind_spots();

private:
    std::vector<pid_t> all() const;

    std::set<pid_t> others_;
    std::set<pid_t> with_library_;     // Although their variables do not show it.
    std::set<std::string> unwatched_;  // By name.
    std::chrono::steady_clock::time_point next_scan_;
};

// A signal does not say whether it was sent to a process or to its whole group. So this second process stays in our
// group and does nothing: a signal that it has had too was the group's. It ends with us.
class GroupWitness {
public:
    // The signals of interest must be blocked. Throws std::system_error.
    GroupWitness();

    // Takes 20 ms if the process has not had the signal, since the signal may still be on its way.
    bool has_had(int signal, pid_t sender) const;

    pid_t pid() const { return pid_; }

private:
    pid_t pid_ = 0;
    Descriptor socket_;
};

// The program could not be executed.
class ExecError : public std::system_error {
public:
    explicit ExecError(int number) : std::system_error{number, std::generic_category()} {}
};

// A program that runs with our environment, files, terminal and signal settings, as if we were not there.
class Child {
public:
    // Throws ExecError.
    explicit Child(std::vector<std::string> command);

    // Waits for it to end, no longer than `time` or until `news` can be read. Meanwhile, a signal that is sent to us
    // alone goes on to it.
    std::optional<Ending> wait_for(std::chrono::milliseconds time, int news);

    // Of the other process that this starts.
    pid_t witness() const { return witness_->pid(); }

private:
    void pass_on(const signalfd_siginfo& signal) const;

    pid_t pid_ = 0;
    Descriptor signals_;
    std::optional<GroupWitness> witness_;
};

// A child's signals are blocked here until this is called. Those that came for it after its end are dropped.
void unblock_signals();

// Ends this process by the signal's default action.
void die_by(int signal);

}  // namespace launchcheck
