#pragma once

// Facts from the driver. None of these creates a context, synchronises or disturbs a stream capture.

#include <cstdint>
#include <optional>

#include "driver/driver.h"
#include "driver/launch_call.h"
#include "model/facts.h"

namespace launchcheck {

std::optional<Device> query_device(const Driver& driver, CUdevice device);

struct KernelAttributes {
    Kernel kernel;
    std::uint32_t max_threads = 0;  // The lower of what its registers and its launch bounds allow.
};

std::optional<KernelAttributes> query_kernel(const Driver& driver, CUfunction function);

// `launch` holds the block and the cluster that the kernel really runs with.
LiveAnswers query_live_answers(const Driver& driver, CUfunction function, const Launch& launch);

bool is_capturing(const Driver& driver, CUstream stream);

// Makes current, while it lives, the context in which a launch runs. That is its stream's or its node's, which need not
// be the thread's.
class LaunchContext {
public:
    LaunchContext(const Driver& driver, const LaunchCall& call);
    LaunchContext(const LaunchContext&) = delete;
    LaunchContext& operator=(const LaunchContext&) = delete;
    ~LaunchContext();

private:
    const Driver& driver_;
    bool pushed_ = false;
};

}  // namespace launchcheck
