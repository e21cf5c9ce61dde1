#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// The kernel walks a strided tensor as if it were dense: into its gaps, or just as it walks one of other strides.
class TensorLayout : public RuleObserver {
public:
    explicit TensorLayout(Machine& its_machine);

    void access(const Access& access) override;
    void conclude(std::uint64_t most_steps) override;

private:
    struct Walk {
        struct Step {
            std::int64_t stride = 0;
            std::uint64_t size = 0;
            std::uint64_t worth = 0;  // In the number of an element, counted row by row.
        };

        std::vector<Step> steps;  // The longest stride first.
        std::optional<Witness> first;
        std::optional<Witness> off_the_elements;
        std::int64_t end = 0;
        bool writes = false;
        // Sums over all that was touched, with who touched it: of the places in memory, and of the elements' numbers.
        std::uint64_t places = 0;
        std::uint64_t numbers = 0;

        std::optional<std::uint64_t> number_at(std::int64_t offset) const;
    };

    static std::optional<Walk> walk_of(const GivenArray& array);

    std::map<const GivenArray*, Walk> walks_;
    bool threads_share_data_ = false;
};

}  // namespace launchcheck::ptx
