#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "model/report.h"

namespace launchcheck {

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

    // Waits for it to end, no longer than `time`. Meanwhile, a signal that is sent to us goes on to it.
    std::optional<Ending> wait_for(std::chrono::milliseconds time);

private:
    pid_t pid_ = 0;
    sigset_t awaited_{};
};

}  // namespace launchcheck
