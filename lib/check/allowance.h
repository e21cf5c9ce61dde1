#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "check/dry_run.h"

namespace launchcheck {

// For one dry run where the user has asked for more than the usual: in `check`, and with --require-checked or
// --dry-run all.
inline constexpr std::uint64_t thorough_steps = 50 * usual_steps;

// How much a launch differs from those of its kernel that were dry-run.
enum class Novelty : std::uint8_t { none, slight, marked, first };

// The steps that one process may spend on dry runs. Half of them are kept for what is most worth it: the first launch
// of an own kernel, and one that differs markedly.
class Allowance {
public:
    enum class Size : std::uint8_t { usual, thorough, unlimited };

    explicit Allowance(Size size);

    bool is_thorough() const { return size_ != Size::usual; }

    struct Request {
        Novelty novelty = Novelty::first;
        bool is_own = true;
        std::uint64_t last_steps = 0;  // Of the kernel's last dry run.
        bool ran_out = false;          // One of its dry runs has run out of steps.
    };

    // The most steps for a dry run. Nothing, if there are too few for it to be of use.
    std::optional<std::uint64_t> grant(const Request& request) const;

    void charge_run(std::uint64_t steps);
    void charge_parsing();
    void earn(std::uint64_t launches);

private:
    void change_by(std::int64_t steps);

    Size size_;
    std::int64_t full_;
    std::atomic<std::int64_t> left_ = full_;
};

}  // namespace launchcheck
