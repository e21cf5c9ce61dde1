#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "errors/errors.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// Explains code that does not load for a GPU, once it is asked for.
class LoadWatch {
public:
    LoadWatch(Inventory& inventory, Reporter& reporter) : inventory_{inventory}, reporter_{reporter} {}

    struct Failure {
        std::shared_ptr<const StoredImage> image;  // May be null.
        std::string symbol;                        // Of the kernel that was asked for, if one was.
        CudaError error;
    };

    void report(const Failure& failure, const std::optional<Launch>& launch = {});

    // For one that may not matter, or that a runtime's launch is about to say more of.
    void keep_quiet(const Failure& failure);

    // A runtime remembers a failed load, and refuses the module's launches by itself.
    void runtime_refused(const void* stub, const std::string& symbol, const Launch& launch, CudaError error);

    // Then a runtime loads every module, whether it will be used or not.
    bool is_eager();

private:
    struct Past {
        Failure failure;
        std::optional<Finding> finding;
    };

    const Device* failing_device(const StoredImage* image, CudaError error);
    void remember(Past past);

    Inventory& inventory_;
    Reporter& reporter_;
    std::mutex mutex_;
    std::deque<Past> failures_;  // The newest first.
};

}  // namespace launchcheck
