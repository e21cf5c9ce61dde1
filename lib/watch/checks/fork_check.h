#pragma once

#include <mutex>
#include <vector>

#include "watch/step.h"

namespace launchcheck {

// Explains the calls of a process that was forked after CUDA had started.
class ForkCheck : public Step {
public:
    explicit ForkCheck(const Step& step) : Step{step} {}

    bool on(const event::Failure& failure);

private:
    std::mutex mutex_;
    std::vector<Finding> reported_;
};

}  // namespace launchcheck
