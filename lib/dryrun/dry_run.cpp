#include "dryrun/dry_run.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "dryrun/rules/races.h"
#include "ptx/dependence.h"

namespace launchcheck::ptx {
namespace {

// One run of the chosen blocks under all rules.
class Pass {
public:
    Pass(Machine& machine, WrittenBuffers& buffers, Depth depth, std::uint64_t most_steps)
        : machine_{machine}, buffers_{buffers}, depth_{depth}, most_steps_{most_steps} {}

    // False if it has stopped early, and another pass must take its place. The last try goes on after dropped reads.
    bool run(bool is_last_try) {
        std::vector<Observer*> observers{overflow_.get(),       shared_overrun_.get(), block_index_.get(),
                                         buffer_overrun_.get(), misaligned_.get(),     barrier_.get(),
                                         mask_.get(),           skipped_races_.get(),  &footprint_,
                                         mbarrier_.get(),       endless_loop_.get()};
        if (scene_.program.has_async_work) observers.insert(observers.end(), {async_race_.get(), bulk_overlaps_.get()});
        if (!scene_.arrays.empty() && !has_data_)
            observers.insert(observers.end(), {element_type_.get(), layout_.get()});
        const auto prefilter = race_prefilter(machine_, buffers_, needs_values);
        if (depth_ == Depth::addresses) {
            observers.push_back(prefilter.get());
        } else {
            observers.insert(observers.end(), {shared_race_.get(), global_race_.get(), uninitialized_.get()});
        }
        buffers_.begin_pass();
        machine_.race_gap.reset();
        const auto must_stop = [&] { return needs_values || (buffers_.missed_at != nowhere && !is_last_try); };
        const auto last_step = machine_.steps + most_steps_ / 4 * (has_data_ ? 3 : 1);
        result_.blocks = run_chosen_blocks(machine_, last_step, [&](Dim3 block) {
            machine_.skipped_steps = 0;
            const auto run = run_block(machine_, {block, observers, block_steps_, depth_});
            most_skipped_ = std::max(most_skipped_, machine_.skipped_steps);
            if (!result_.gap) result_.gap = run.gap;
            result_.is_idle = result_.is_idle && !run.may_store && !run.gap;
            return must_stop() ? std::nullopt : std::optional{run.steps};
        });
        if (buffers_.missed_at != nowhere) machine_.leave_race_gap(Reason::race_capacity, buffers_.missed_at);
        return !must_stop();
    }

    // A rule is passed over after a mistake that often leads to its own.
    DryRun conclude() {
        if (!add(*element_type_)) add(*layout_);
        const bool overflows = add(*overflow_);
        const bool strays_in_shared = add(*shared_overrun_) || add(*block_index_);
        const bool strays_in_global = add(*buffer_overrun_) || overflows;
        // A tensor's finding would say how far the wrapped index has gone.
        if (overflows && result_.mistakes.back().witness.excess) result_.mistakes.pop_back();
        add(*misaligned_);
        add(*endless_loop_);
        const bool skips_barrier = add(*barrier_);
        const bool waits_wrongly = add(*mask_) || skips_barrier || add_mbarrier();
        const bool races = add_race(*async_race_, strays_in_shared || waits_wrongly) ||
                           add_race(*shared_race_, strays_in_shared || waits_wrongly);
        bulk_overlaps_->conclude(block_steps_);
        add_race(*global_race_, strays_in_global || waits_wrongly);
        if (!strays_in_shared && !waits_wrongly && !races) add(*uninitialized_, false);
        if (!result_.gap && !machine_.race_gap) skipped_races_->conclude(block_steps_);
        result_.race_gap = machine_.race_gap;
        // The data ends with the grid, so it says nothing of a block past the grid.
        if (!has_data_) add(*grid_too_small(machine_, result_.footprint.undone));
        result_.footprint.ranges = footprint_.ranges();
        result_.footprint.reaches = footprint_.reaches;
        return std::move(result_);
    }

    // An instruction takes about three steps under all rules, and a block should keep some for the rest of its work.
    bool could_run_all_iterations() const { return most_skipped_ < block_steps_ / 4; }

    bool needs_values = false;

private:
    // Returns whether the rule has found more than a note.
    bool add(RuleObserver& rule, bool is_of_bounds = true) {
        rule.conclude(block_steps_);
        if (!result_.gap) result_.gap = rule.gap;
        if (rule.mistake) result_.mistakes.push_back(*rule.mistake);
        if (!rule.mistake && rule.unknown_branch != nowhere) {
            auto& gap = is_of_bounds ? result_.gap : machine_.race_gap;
            if (!gap) gap = {Reason::branch_on_data, scene_.program.location_of(rule.unknown_branch)};
        }
        return rule.mistake && rule.mistake->finding.severity != Severity::note;
    }

    // Threads that are stuck then wait for nothing outside.
    bool add_mbarrier() {
        if (!add(*mbarrier_)) return false;
        if (result_.gap && result_.gap->reason == Reason::stuck) result_.gap->reason = Reason::endless_wait;
        return true;
    }

    bool add_race(RuleObserver& race, bool may_be_caused) {
        if (!add(race)) return false;
        if (!may_be_caused) return true;
        result_.mistakes.pop_back();
        machine_.race_gap = {Reason::race_after_finding, race.mistake->witness.location};
        return false;
    }

    Machine& machine_;
    const Scene& scene_ = machine_.scene;
    const bool has_data_ = machine_.global.has_data();
    WrittenBuffers& buffers_;
    Depth depth_;
    std::uint64_t most_steps_;
    std::uint64_t block_steps_ =
        scene_.launch.grid.volume() == cluster_size(scene_.launch).volume() ? most_steps_ : most_steps_ / 2;
    std::uint64_t most_skipped_ = 0;  // The steps that skipping has saved in one block.
    DryRun result_{.is_idle = true};

    Rule element_type_ = element_type(machine_);
    Rule layout_ = tensor_layout(machine_);
    Rule overflow_ = index_overflow(machine_);
    Rule shared_overrun_ = shared_overrun(machine_);
    Rule block_index_ = shared_block_index(machine_);
    Rule buffer_overrun_ = buffer_overrun(machine_);
    Rule misaligned_ = misaligned_access(machine_);
    Rule barrier_ = divergent_barrier(machine_);
    Rule mask_ = warp_mask(machine_);
    Rule shared_race_ = race(machine_, buffers_, Space::shared);
    Rule global_race_ = race(machine_, buffers_, Space::global);
    Rule endless_loop_ = endless_loop(machine_);
    Rule mbarrier_ = mbarrier(machine_);
    Rule async_race_ = async_race(machine_);
    Rule bulk_overlaps_ = bulk_overlaps(machine_);
    Rule uninitialized_ = uninitialized_read(machine_);
    Rule skipped_races_ = skipped_races(machine_);
    FootprintRecorder footprint_{machine_};
};

DryRun run_passes(Machine& machine, WrittenBuffers& buffers, std::uint64_t most_steps) {
    constexpr int most_tries = 3;  // One may learn of a buffer in the last block, and one in the first.
    // Only a pass that follows values knows what a thread finds where it has stored.
    auto depth =
        std::ranges::any_of(machine.scene.data, &BufferData::may_be_written) ? Depth::values : Depth::addresses;
    for (int tries = 1;; ++tries) {
        Pass pass{machine, buffers, depth, most_steps};
        if (!pass.run(tries >= most_tries)) {
            if (pass.needs_values) depth = Depth::values;
            continue;
        }
        auto result = pass.conclude();
        result.needed_values = depth == Depth::values;
        const bool may_hide_race = result.race_gap && result.race_gap->reason == Reason::race_in_skipped_iterations;
        if (!may_hide_race || !pass.could_run_all_iterations()) return result;
        machine.skips_iterations = false;
        auto in_full = run_passes(machine, buffers, most_steps);
        return in_full.gap || in_full.mistakes.size() < result.mistakes.size() ? result : in_full;
    }
}

bool is_global_race(const Mistake& mistake) { return mistake.breaks(rule::global_race); }

void name_data_sources(Machine& machine, DryRun& run, std::uint64_t most_steps) {
    for (auto& mistake : std::exchange(run.mistakes, {})) {
        auto& finding = mistake.finding;
        const bool is_race = is_global_race(mistake) || mistake.breaks(rule::shared_race);
        const bool is_of_address = is_race ? !loads_behind_address(machine.program, mistake.witness.instruction).empty()
                                           : mistake.witness.kind != Witness::Kind::other;
        const auto source = is_of_address ? data_source_of(machine, mistake.witness, most_steps) : std::nullopt;
        if (source && source->is_distance) {
            run.gap = {Reason::base_pointer, mistake.witness.location};
            continue;
        }
        if (source && mistake.breaks(rule::buffer_overrun))
            word_as_from_data(finding, mistake.witness, machine.scene, source->is_index);
        if (source && source->is_index && is_race && finding.severity != Severity::note && finding.fix)
            finding.fix->text += " If no two threads should get the same index, mend the data instead.";
        if (source) finding.notes.insert(finding.notes.begin(), source->note);
        run.mistakes.push_back(std::move(mistake));
    }
}

// A race in global memory is one in any case. Any other mistake must not rest on a value that was only assumed.
DryRun run_with_data(Machine& machine, WrittenBuffers& buffers, std::uint64_t most_steps) {
    auto run = run_passes(machine, buffers, most_steps);
    const bool may_race =
        machine.global.is_contested || run.race_gap || std::ranges::any_of(run.mistakes, is_global_race);
    const bool is_proven = !may_race && !run.gap && run.blocks == machine.scene.launch.grid.volume();
    if (is_proven || !machine.global.has_assumed()) {
        name_data_sources(machine, run, most_steps);
        return run;
    }
    const bool has_others = std::erase_if(run.mistakes, std::not_fn(is_global_race)) != 0;
    name_data_sources(machine, run, most_steps);
    if ((may_race || has_others) && !run.gap) run.gap = {Reason::data_in_flux};
    if (!has_others) return run;
    machine.global.assumes = false;
    auto sure = run_passes(machine, buffers, most_steps);
    std::erase_if(sure.mistakes, is_global_race);
    name_data_sources(machine, sure, most_steps);
    run.mistakes.insert(run.mistakes.begin(), sure.mistakes.begin(), sure.mistakes.end());
    return run;
}

}  // namespace

DryRun dry_run(const Scene& scene, std::uint64_t most_steps) {
    Machine machine{scene};
    WrittenBuffers buffers;
    auto result = (scene.data.empty() ? run_passes : run_with_data)(machine, buffers, most_steps);
    result.steps = machine.steps;
    result.thread_instructions = machine.thread_instructions;
    return result;
}

DryRun find_use(const Scene& scene, const Unwritten& unwritten, std::uint64_t most_steps) {
    Machine machine{scene};
    const auto rule = unwritten_buffer_read(machine, unwritten);
    const std::array<Observer*, 1> observers{rule.get()};
    run_chosen_blocks(machine, most_steps / 4, [&](Dim3 block) {
        return std::optional{run_block(machine, {block, observers, most_steps / 2, Depth::taints}).steps};
    });
    DryRun result{.steps = machine.steps};
    if (rule->mistake) result.mistakes.push_back(*rule->mistake);
    return result;
}

}  // namespace launchcheck::ptx
