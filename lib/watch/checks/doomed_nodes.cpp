#include "watch/checks/doomed_nodes.h"

#include <algorithm>

namespace launchcheck {

void DoomedNodes::add(const std::string& symbol, const Launch& launch, Trace trace) {
    constexpr std::size_t most = 256;
    const std::scoped_lock lock{mutex_};
    nodes_.push_front({symbol, launch, std::move(trace)});
    if (nodes_.size() > most) nodes_.pop_back();
}

std::optional<Trace> DoomedNodes::trace_of(const std::string& symbol, const Launch& launch) const {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find_if(nodes_, [&](const Node& node) {
        return node.symbol == symbol && node.launch.grid == launch.grid && node.launch.block == launch.block;
    });
    return found == nodes_.end() ? std::nullopt : std::optional{found->trace};
}

bool DoomedNodes::empty() const {
    const std::scoped_lock lock{mutex_};
    return nodes_.empty();
}

}  // namespace launchcheck
