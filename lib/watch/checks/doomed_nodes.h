#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "model/launch.h"
#include "model/site.h"

namespace launchcheck {

// Kernel nodes that the driver took, but will refuse when their graph is instantiated, and where each was added. A
// captured launch has no node handle that we could see, so a node is known by its kernel and shape.
class DoomedNodes {
public:
    void add(const std::string& symbol, const Launch& launch, Trace trace);
    std::optional<Trace> trace_of(const std::string& symbol, const Launch& launch) const;
    bool empty() const;

private:
    struct Node {
        std::string symbol;
        Launch launch;
        Trace trace;
    };

    mutable std::mutex mutex_;
    std::deque<Node> nodes_;  // Newest first.
};

}  // namespace launchcheck
