#include "check/allowance.h"

#include <algorithm>

namespace launchcheck {
namespace {

constexpr std::uint64_t runs_allowed = 5;      // Of the largest kind.
constexpr std::uint64_t small_share = 20;      // A small run has this part of the steps of the largest.
constexpr std::uint64_t least_charged = 1000;  // What a run costs beside its steps.
constexpr std::int64_t steps_for_parsing = 4000;

}  // namespace

Allowance::Allowance(Size size)
    : size_{size}, full_{static_cast<std::int64_t>(runs_allowed * (is_thorough() ? thorough_steps : usual_steps))} {}

std::optional<std::uint64_t> Allowance::grant(const Request& request) const {
    auto most = is_thorough() && request.is_own ? thorough_steps : usual_steps;
    // It would only run out again.
    if (request.ran_out) most = is_thorough() ? usual_steps : usual_steps / 4;
    if (size_ == Size::unlimited) return most;

    const auto left = left_.load(std::memory_order_relaxed);
    const auto kept = request.is_own && request.novelty != Novelty::slight ? 0 : full_ / 2;
    // No one run takes all that is left.
    const auto steps = std::min(most, static_cast<std::uint64_t>(std::max<std::int64_t>(left - kept, 0)) / 2);
    if (request.novelty == Novelty::first)
        return request.is_own || left > 0 ? std::optional{std::max(steps, most / small_share)} : std::nullopt;
    const auto needed = std::min(most, 2 * std::max(request.last_steps, least_charged));
    return steps >= needed ? std::optional{steps} : std::nullopt;
}

void Allowance::change_by(std::int64_t steps) {
    auto left = left_.load(std::memory_order_relaxed);
    while (!left_.compare_exchange_weak(left, std::clamp<std::int64_t>(left + steps, 0, full_))) {
    }
}

void Allowance::charge_run(std::uint64_t steps) { change_by(-static_cast<std::int64_t>(steps + least_charged)); }

void Allowance::charge_parsing() { change_by(-steps_for_parsing); }

// A step for each launch costs about as much as the quick path does.
void Allowance::earn(std::uint64_t launches) { change_by(static_cast<std::int64_t>(launches)); }

}  // namespace launchcheck
