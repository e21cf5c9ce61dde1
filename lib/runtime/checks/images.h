#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/check.h"

namespace launchcheck {

// Explains code that does not load for a GPU, once it is asked for.
class ImageCheck : public Check {
public:
    explicit ImageCheck(const Check& check) : Check{check} {}

    void on(const event::LoadFailed& failed);
    bool on(const event::LaunchRefused& refused);

private:
    struct Failure {
        std::shared_ptr<const Image> image;  // May be null.
        std::string symbol;                  // Of the kernel that was asked for, if one was.
        CudaError error;
    };
    struct Past {
        Failure failure;
        std::vector<Finding> findings;  // None while it is held back.
    };

    void report(const Failure& failure, const std::optional<Launch>& launch = {});
    void runtime_refused(const event::LaunchRefused& refused);
    const Device* failing_device(const Image* image, CudaError error) const;
    void remember(Past past);

    std::mutex mutex_;           // Guards the next.
    std::deque<Past> failures_;  // The newest first.
};

}  // namespace launchcheck
