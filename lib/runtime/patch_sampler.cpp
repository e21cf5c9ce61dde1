#include "runtime/patch_sampler.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace launchcheck {

// Pointers change too often to count, and so do structs, whose padding holds anything. A small struct or a random seed
// looks like a number. So once an argument has had many values, only its order of magnitude counts.
bool LaunchNumbers::add(const LaunchCall& call, const Kernel& kernel) {
    constexpr std::uint64_t lowest_pointer = std::uint64_t{1} << 40;
    constexpr std::size_t most_values = 32;
    bool has_new = false;
    seen_.resize(kernel.parameters->size());
    for (std::size_t i = 0; call.values && i < seen_.size(); ++i) {
        std::uint64_t number = 0;
        const auto size = (*kernel.parameters)[i].size;
        if (size == 4 || size == 8) std::memcpy(&number, call.values[i], size);
        if (number >= lowest_pointer) continue;
        auto& [values, widths] = seen_[i];
        const auto width = std::uint64_t{1} << std::bit_width(number);
        const bool is_added = values.size() < most_values && std::ranges::find(values, number) == values.end();
        if (is_added) values.push_back(number);
        has_new = has_new || is_added || (widths & width) == 0;
        widths |= width;
    }
    return has_new;
}

// The periods are primes, so that a program's own period does not bring the same launch each time.
bool PatchSampler::chooses_launch(Digest launch, bool has_new_number, bool is_first) {
    constexpr std::uint64_t period = 32749;
    credit_ = std::min(credit_ + 1, most_credit);
    const bool is_due = ++launches_ % period == 0;
    if (!is_first && ((!has_new_number && chosen_.contains(launch.value)) || credit_ < price)) return is_due;
    credit_ -= std::min(credit_, price);
    constexpr std::size_t most_kept = 1 << 16;
    if (chosen_.size() == most_kept) chosen_.clear();
    chosen_.insert(launch.value);
    return true;
}

bool PatchSampler::chooses_replay(std::uint64_t number) {
    constexpr std::uint64_t period = 509;
    return number % period == 0;
}

}  // namespace launchcheck
