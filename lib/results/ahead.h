#pragma once

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

namespace launchcheck {

// Calls `use(i, future)` for each i below `count` in turn, while a few threads `make` the next results.
template <class Make, class Use>
void in_order_ahead(std::size_t count, const Make& make, const Use& use) {
    const std::size_t ahead = 2 * std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
    std::deque<std::future<decltype(make(count))>> results;
    for (std::size_t i = 0; i < count; ++i, results.pop_front()) {
        while (results.size() < ahead && i + results.size() < count)
            results.push_back(std::async(make, i + results.size()));
        use(i, results.front());
    }
}

}  // namespace launchcheck
