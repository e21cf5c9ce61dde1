#include "rules/table.h"

#include <algorithm>

#include "errors/errors.h"
#include "rules/cooperative.h"

namespace launchcheck {

bool breaks_a_rule(const LaunchFacts& facts) {
    return std::ranges::any_of(launch_rules, [&](const Rule* rule) { return rule->judge(facts).is_broken(); });
}

Stage refusing_stage(const LaunchFacts& facts) {
    auto first = Stage::never;
    for (const auto* rule : launch_rules) first = std::min(first, rule->judge(facts).stage);
    if (first > Stage::cooperative && first != Stage::never && fails_as_cooperative_grid(facts, first)) {
        return Stage::cooperative;
    }
    return first;
}

std::optional<int> error_code(Stage stage) {
    switch (stage) {
        case Stage::block:
        case Stage::grid:
        case Stage::shared_memory:
        case Stage::arguments:
        case Stage::local_limit:
            return error::invalid_value;
        case Stage::cluster_zero:
        case Stage::cluster:
        case Stage::cluster_placement:
            return error::invalid_cluster_size;
        case Stage::cooperative:
            return error::cooperative_launch_too_large;
        case Stage::registers:
            return error::launch_out_of_resources;
        case Stage::local_reserve:
            return error::out_of_memory;
        case Stage::never:
            break;
    }
    return std::nullopt;
}

}  // namespace launchcheck
