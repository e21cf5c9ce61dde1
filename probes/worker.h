// Trials run in a child process, which is replaced when one kills its context or the process itself.
#pragma once

#include <sys/types.h>

#include <string_view>

#include "probes/kernels.h"
#include "process/output.h"

namespace launchcheck {

// The child is this program again, with this argument and the GPU's index: a fork could not use CUDA.
inline constexpr std::string_view worker_argument = "--internal-probe-worker";

// The child's whole life. It answers trials on its standard input, a socket, until that closes.
int serve_trials(int device);

class Worker {
public:
    explicit Worker(int device) : device_{device} {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() { stop(); }

    TrialResult attempt(const Trial& trial);

private:
    void start();
    void stop();

    int device_;
    pid_t pid_ = 0;
    Descriptor socket_;
};

}  // namespace launchcheck
