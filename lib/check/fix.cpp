#include "check/fix.h"

#include <algorithm>

#include "model/text.h"
#include "rules/cooperative.h"
#include "rules/table.h"
#include "rules/terms.h"

namespace launchcheck {
namespace {

// A launch and its kernel, as the repairs so far have left them.
class Trial {
public:
    explicit Trial(const LaunchFacts& original)
        : original_{original}, launch_{original.launch}, kernel_{original.kernel}, passing_{original.passing} {}

    LaunchFacts facts() const {
        auto regridded = launch_;
        regridded.grid = original_.launch.grid;
        const auto live = regridded == original_.launch && !opts_in() ? original_.live : LiveAnswers{};
        return {launch_, kernel_, original_.device, live, original_.history, passing_, original_.writing};
    }

    const Rule* first_broken() const {
        const auto* found = std::ranges::find_if(launch_rules, [&](const Rule* rule) {
            // Exchanging grid and block is a guess at the whole mistake, not a step towards another fix.
            return rule != &rule::swapped_grid_block && rule->judge(facts()).is_broken();
        });
        return found == launch_rules.end() ? nullptr : *found;
    }

    // False if the rule has no repair that changes anything.
    bool repair(const Rule& rule) {
        return apply(rule.repair(facts(), rule.judge(facts()).measure.value_or(Measure{})));
    }

    bool apply(const Repair& repair) {
        if (!repair.advice.empty() && std::ranges::find(advice_, repair.advice) == advice_.end()) {
            advice_.push_back(repair.advice);
        }
        const bool changes = repair.launch != launch_ || repair.max_dynamic_shared || repair.non_portable_cluster ||
                             repair.passes_arguments;
        if (repair.passes_arguments) passing_ = Passing{.in_list = true};
        launch_ = repair.launch;
        if (repair.max_dynamic_shared) kernel_.max_dynamic_shared = repair.max_dynamic_shared;
        if (repair.non_portable_cluster) kernel_.non_portable_cluster = true;
        return changes;
    }

    Fix as_fix() const {
        Fix fix{.launch = launch_, .non_portable_cluster = allows_large_cluster()};
        std::vector<std::string> calls;
        if (raises_shared_limit()) {
            fix.max_dynamic_shared = kernel_.max_dynamic_shared;
            calls.push_back(with_number(terms_of(original_).opt_in, *kernel_.max_dynamic_shared));
        }
        if (fix.non_portable_cluster)
            calls.emplace_back("call cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1)");
        std::vector<std::string> sentences;
        if (!calls.empty()) sentences.push_back(text("First {}.", listed(calls)));
        if (to_text(launch_) != to_text(original_.launch))
            sentences.push_back(text("Launch with {}.", to_text(launch_)));
        sentences.insert(sentences.end(), advice_.begin(), advice_.end());
        fix.text = joined(sentences, " ");
        return fix;
    }

    Fix as_advice() const {
        const auto* rule = first_broken();
        const auto last = rule->repair(facts(), rule->judge(facts()).measure.value_or(Measure{}));
        return {text("No launch nearby passes {}. {}", rule->id, last.advice)};
    }

private:
    bool raises_shared_limit() const { return kernel_.max_dynamic_shared != original_.kernel.max_dynamic_shared; }
    bool allows_large_cluster() const { return kernel_.non_portable_cluster != original_.kernel.non_portable_cluster; }
    bool opts_in() const { return raises_shared_limit() || allows_large_cluster(); }

    const LaunchFacts& original_;
    Launch launch_;
    Kernel kernel_;
    std::optional<Passing> passing_;
    std::vector<std::string> advice_;
};

}  // namespace

Fix checked_fix(const Rule& rule, const LaunchFacts& facts) {
    Trial trial{facts};
    trial.repair(rule);
    // A repair can break another rule, as a smaller block does a grid that it makes too large.
    for (std::size_t step = 0; step < 2 * launch_rules.size(); ++step) {
        const auto* next = trial.first_broken();
        if (!next || !trial.repair(*next)) break;
    }
    if (trial.first_broken()) return trial.as_advice();
    if (const auto fewer = fit_clusters_surely(trial.facts())) trial.apply(*fewer);
    return trial.as_fix();
}

}  // namespace launchcheck
