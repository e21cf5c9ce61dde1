#include "runtime/sampler.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "results/tally.h"

namespace launchcheck {
namespace {

using Choice = Sampler::Choice;

constexpr std::uint64_t steps_for_parsing = 4000;

std::uint64_t mixed(std::uint64_t key, std::uint64_t more) {
    Digest digest{key};
    digest.add(more);
    return digest.value;
}

std::uint64_t number_at(const Arguments& arguments, Parameter field) {
    std::uint64_t number = 0;
    if (field.offset + field.size <= arguments.bytes.size())
        std::memcpy(&number, &arguments.bytes[field.offset], field.size);
    return number;
}

// Each of the grid's sides and of the numbers, divided by the room behind each pointer and by the shared memory.
std::vector<double> strains_of(const KernelSamples& kernel, const Sampler::Offer& offer, const Choice& choice) {
    constexpr std::size_t most_fields = 24;  // The work grows with the square.
    const auto& launch = offer.launch;
    std::vector<double> sizes;
    std::vector<double> rooms{1 + static_cast<double>(launch.granted_shared())};
    sizes.reserve(most_fields + axes.size());
    rooms.reserve(most_fields + 1);
    for (const auto axis : axes) sizes.push_back(static_cast<double>(launch.grid[axis]) * launch.block[axis]);
    for (const auto field : kernel.steering | std::views::take(most_fields)) {
        const auto pointer = std::ranges::find(choice.pointers, field.offset, &Choice::Pointer::offset);
        const bool is_pointer = pointer != choice.pointers.end();
        sizes.push_back(is_pointer ? 0 : 1 + static_cast<double>(number_at(offer.arguments, field)));
        if (field.size == 8)
            rooms.push_back(is_pointer ? static_cast<double>(pointer->bounds.end() - pointer->value) : 0);
    }
    std::vector<double> strains;
    strains.reserve(sizes.size() * rooms.size());
    for (const auto room : rooms) {
        for (const auto size : sizes) strains.push_back(room == 0 ? 0 : size / room);
    }
    return strains;
}

// The most by which one of a launch's strains exceeds the highest such strain among the checked launches.
double hardness_of(const std::vector<double>& strains, const std::vector<double>& checked) {
    double hardness = 0;
    for (std::size_t i = 0; i < std::min(strains.size(), checked.size()); ++i) {
        if (strains[i] > hardness * checked[i]) hardness = strains[i] / checked[i];
    }
    return hardness;
}

bool orders_pointers(const ptx::Instruction& instruction) {
    const auto& type = instruction.form.type;
    return instruction.row->algebra == ptx::Algebra::comparison && instruction.row->mode == ptx::Mode::bound &&
           type.bits == 64 && !type.is_signed && !type.is_float && !instruction.is_data;
}

}  // namespace

std::vector<Parameter> steering_arguments(const ptx::Program& program) {
    const auto is_constant = [](const ptx::Operand& each) { return each.kind == ptx::Operand::Kind::constant; };
    const auto names_arguments = [&](const ptx::Operand& each) {
        return is_constant(each) && program.constants[each.index].variable == 0;
    };
    std::set<Parameter> fields;
    bool takes_their_address = false;
    for (const auto& instruction : program.code) {
        const auto sources = program.sources_of(instruction);
        if (std::ranges::none_of(sources, names_arguments)) continue;
        if (instruction.op != ptx::Op::load || !std::ranges::all_of(sources, is_constant)) {
            takes_their_address = true;
        } else if (!instruction.is_data) {
            std::uint64_t first = 0;
            for (const auto& source : sources) first += program.constants[source.index].number.value_or(0);
            const auto size =
                std::clamp<std::uint32_t>(instruction.bytes / std::max<int>(instruction.elements, 1), 1, 8);
            for (auto at = first; at < first + instruction.bytes; at += size) fields.insert({to_dimension(at), size});
        }
    }
    if (!takes_their_address) return {fields.begin(), fields.end()};

    // A struct's members are not known, so each aligned word may be a pointer.
    std::vector<Parameter> all;
    for (const auto [offset, size] : program.parameters) {
        for (auto at = offset; at < offset + size; at += all.back().size)
            all.push_back({at, std::min(offset + size - at, 8 - at % 8)});
    }
    return all;
}

// A view has the same pointer as its tensor, so no hash can tell the two. A program often runs a kernel a few times by
// itself, to warm it up, and only then in earnest. So a kernel's first launches are all asked about.
[[gnu::hot]] bool CallSampler::asks(const LaunchCall& call, const Kernel& kernel, Asked& asked) {
    constexpr std::uint32_t first_launches = 64;
    const auto questions = questions_.load(std::memory_order_relaxed);
    if (asks_always_ || questions >= 4 * first_launches) return asks_always_;
    auto digest = shape_digest(call.handle, call.launch);
    copy_arguments(call, kernel, {}, &digest);
    if (questions >= first_launches && asked.has(digest)) return false;
    asked.add(digest);
    ++questions_;
    return true;
}

Sampler::Sampler(Mode mode, FindBounds bounds_of, Counts& counts)
    : mode_{mode}, bounds_of_{std::move(bounds_of)}, counts_{counts} {}

void Sampler::begin(KernelSamples& kernel, const Introduction& introduction) {
    const auto [given_name, is_dry_run, program] = introduction;
    if (std::string name{given_name}; !name.empty()) {
        if (tallies_.size() > max_coverage && !counters_.contains(name)) name = "(further kernels)";
        const auto [entry, is_new] = counters_.try_emplace(name, static_cast<std::uint16_t>(tallies_.size()));
        if (is_new) tallies_.push_back({name});
        kernel.counter = entry->second;
    }
    kernel.is_dry_run = is_dry_run;
    if (program) kernel.steering = steering_arguments(*program);
    kernel.has_program_ = is_dry_run && program;
    kernel.orders_pointers_ = program && std::ranges::any_of(program->code, orders_pointers);
    if (kernel.has_program_) budget_of(kernel).charge(steps_for_parsing);
    kernel.has_begun = true;
}

Choice Sampler::described(const KernelSamples& kernel, const Offer& offer) const {
    constexpr std::uint64_t widest_alignment = 128;  // That an instruction asks of an address.
    Choice choice{.layouts = offer.layouts,
                  .needs_exact_key = mode_ == Mode::all || offer.kind == Offer::Kind::refused};
    auto key = shape_digest(nullptr, offer.launch);
    Digest places{static_cast<std::uint64_t>(offer.kind)};
    choice.pointers.reserve(kernel.steering.size());
    for (const auto field : kernel.steering) {
        const auto value = number_at(offer.arguments, field);
        const auto bounds = field.size == 8 ? bounds_of_(value, kernel.counter != 0) : std::nullopt;
        if (!bounds) {
            key.add(value);
            // The number may be the end of a buffer, which matters only in its distance from another pointer.
            if (value >> 32 != 0 && value >> 57 == 0) choice.needs_exact_key = true;
            continue;
        }
        const auto is_alias = [&](const Choice::Pointer& each) { return each.bounds.base == bounds->base; };
        const auto alias = std::ranges::find_if(choice.pointers, is_alias);
        key.add(~std::uint64_t{0} - (alias - choice.pointers.begin()));
        key.add(alias == choice.pointers.end() ? value % widest_alignment : value - alias->value);
        if (kernel.orders_pointers_) {
            for (const auto& earlier : choice.pointers) key.add(value < earlier.value ? 1 : 0);
        }
        places.add(value);
        choice.pointers.push_back({field.offset, value, *bounds});
    }
    Digest data{1};
    std::size_t next = 0;
    const std::string_view bytes = offer.arguments.bytes;
    for (const auto [offset, size] : kernel.steering) {
        if (next < offset && next < bytes.size()) data.add(bytes.substr(next, offset - next));
        next = std::max<std::size_t>(next, offset + size);
    }
    data.add(bytes.substr(std::min(next, bytes.size())));
    choice.data = data.value;
    if (mode_ == Mode::all) places.add(offer.arguments.bytes);
    choice.key = key.value;
    choice.exact_key = mixed(key.value, places.value + 1);
    if (offer.kind == Offer::Kind::refused) choice.launches = 0;
    return choice;
}

// Nothing is claimed of other people's kernels. Once half of their budget is gone, most of their new launches are not
// even looked at. A prime comes to each kernel of a loop in turn.
bool Sampler::looks_at_others() {
    constexpr std::uint64_t interval = 61;
    constexpr std::uint64_t steps_for_a_look = 8;
    if (launches_ < next_look_at_others_ && mode_ != Mode::all) return false;
    others_.charge(steps_for_a_look);
    if (others_.left() < others_.full() / 2) next_look_at_others_ = launches_ + interval;
    return true;
}

bool Sampler::is_covered(const KernelSamples& kernel, const Choice& choice, std::uint64_t data) {
    const auto has_room = [](const Choice::Pointer& pointer, Reach reach) {
        return pointer.value - pointer.bounds.base >= reach.before &&
               pointer.bounds.end() - pointer.value >= reach.after;
    };
    const auto is_covered_by = [&](std::uint64_t key) {
        const auto found = kernel.checked_.find(key);
        return found != kernel.checked_.end() && std::ranges::equal(choice.pointers, found->second, has_room) &&
               (!choice.layouts || kernel.checked_.contains(mixed(key, *choice.layouts)));
    };
    return (!choice.needs_exact_key && is_covered_by(choice.key + data)) || is_covered_by(choice.exact_key + data);
}

std::optional<std::uint64_t> Sampler::steps_for(const KernelSamples& kernel, Occasion occasion) {
    const bool is_own = kernel.counter != 0;
    // A kernel that has run out of steps would only do so again.
    if (is_own && mode_ != Mode::usual) return kernel.ran_out_ ? usual_steps : thorough_steps;
    const auto most = kernel.ran_out_ ? usual_steps / 4 : usual_steps;
    if (mode_ == Mode::all) return most;
    const auto left = budget_of(kernel).left();
    const auto share = occasion == Occasion::launch ? left / 2 : left;
    if (occasion != Occasion::end && kernel.spent_ >= share && !(is_own && kernel.spent_ == 0)) return std::nullopt;
    return budget_of(kernel).for_one_run(most);
}

Sampler::Held* Sampler::held_of(const KernelSamples& kernel) {
    const auto held = std::ranges::find(held_, &kernel, &Held::kernel);
    return held == held_.end() ? nullptr : &*held;
}

void Sampler::pass_over(KernelSamples& kernel, Choice& choice) {
    counts_.add(&Totals::launches_passed_over);
    choice.hardness = hardness_of(choice.strains, kernel.strains_);
    auto* const held = held_of(kernel);
    choice.is_hardest = !held || choice.hardness > held->choice.hardness;
    if (!choice.is_hardest && held->choice.exact_key == choice.exact_key && held->choice.strains == choice.strains)
        ++held->choice.launches;
}

Choice Sampler::choose(KernelSamples& kernel, const Offer& offer) {
    const bool is_launch = offer.kind == Offer::Kind::launch;
    auto& tally = tallies_[kernel.counter];
    if (offer.kind != Offer::Kind::refused) ++tally.launches;
    // A fix is never offered unchecked, so a pause does not hold for a refused launch.
    if ((is_paused_ || offer.is_paused) && offer.kind != Offer::Kind::refused) {
        ++tally.given_up;
        return {.is_paused = true, .is_first_paused = !std::exchange(kernel.was_paused_, true)};
    }
    // A step costs about as much as the fast path does.
    ++launches_;
    own_.earn(1);
    others_.earn(1);
    if (kernel.spent_ != 0) --kernel.spent_;
    if (!kernel.is_dry_run || (is_launch && !offer.layouts && checked_.has(offer.digest))) {
        ++tally.checked;
        return {};
    }
    if (is_launch && kernel.counter == 0 && !kernel.checked_.empty() && !looks_at_others()) return {};

    auto choice = described(kernel, offer);
    if (is_covered(kernel, choice, 0) || is_covered(kernel, choice, choice.data)) {
        tally.checked += choice.launches;
    } else {
        choice.strains = strains_of(kernel, offer, choice);
        // A node cannot wait, since its findings are due at its graph's replay. So it may use the steps that a wait
        // may.
        choice.steps = steps_for(kernel, offer.kind == Offer::Kind::node ? Occasion::wait : Occasion::launch);
        if (!choice.steps && kernel.counter != 0 && kernel.has_program_ && choice.launches != 0) {
            pass_over(kernel, choice);
            choice.opens_a_gap = tally.launches == tally.checked + tally.given_up + 1;
            choice.is_hardest = choice.is_hardest && is_launch;
        }
        if (!choice.steps) return choice;
    }
    if (is_launch) checked_.add(offer.digest);
    return choice;
}

void Sampler::learn(KernelSamples& kernel, const Choice& choice, const Snapshot& snapshot, const Outcome& outcome) {
    constexpr std::size_t most_kept = 4096;  // To forget them costs only steps.
    // The same mistake may be made again in other buffers, from another line.
    const bool has_findings =
        std::ranges::any_of(outcome.findings, [](const Finding& each) { return each.severity != Severity::note; });
    kernel.has_findings_ = kernel.has_findings_ || has_findings;
    bool is_exact = choice.needs_exact_key || has_findings;
    std::vector<Reach> needed;
    for (const auto& [offset, value, bounds] : choice.pointers) {
        const Reach room{value - bounds.base, bounds.end() - value};
        const auto reach = outcome.footprint.reaches.find(offset);
        const bool is_touched = reach != outcome.footprint.reaches.end();
        // A pointer that is only compared matters in its distance from the others.
        if (!is_touched && !outcome.gap) is_exact = true;
        const auto [before, after] = has_findings ? room : is_touched ? reach->second : Reach{};
        needed.push_back({std::min(before, room.before), std::min(after, room.after)});
    }

    // To copy the bounds of two buffers takes about as long as a step.
    const auto cost = outcome.steps + steps_for_a_run + (snapshot.allocations ? snapshot.allocations->size() / 2 : 0);
    budget_of(kernel).charge(cost);
    kernel.spent_ += cost;
    if (outcome.gap && outcome.gap->reason == Reason::out_of_steps) kernel.ran_out_ = true;
    tallies_[kernel.counter].checked += choice.launches;
    if (kernel.checked_.size() >= most_kept) kernel.checked_.clear();
    const auto key = (is_exact ? choice.exact_key : choice.key) + (outcome.needed_values ? choice.data : 0);
    kernel.checked_[key] = std::move(needed);
    if (choice.layouts) kernel.checked_.try_emplace(mixed(key, *choice.layouts));
    if (choice.launches == 0) return;
    kernel.strains_.resize(choice.strains.size());
    for (std::size_t i = 0; i < choice.strains.size(); ++i)
        kernel.strains_[i] = std::max(kernel.strains_[i], choice.strains[i]);
    if (auto* const held = held_of(kernel)) held->choice.hardness = hardness_of(held->choice.strains, kernel.strains_);
}

void Sampler::count_blocks(const KernelSamples& kernel, const Outcome& outcome) {
    constexpr std::uint64_t most = UINT64_MAX >> 16;  // So that no sum overflows.
    tallies_[kernel.counter].blocks += std::min(outcome.blocks, most);
    tallies_[kernel.counter].blocks_run += outcome.blocks_run;
}

void Sampler::hold(KernelSamples& kernel, Choice choice, Run run) {
    auto* const held = held_of(kernel);
    next_look_at_held_ = 0;
    (held ? *held : held_.emplace_back()) = Held{&kernel, std::move(choice), std::move(run)};
}

// A launch brings a kernel two steps nearer to its turn at most, so most waits need not look.
void Sampler::run_held(bool is_end) {
    if (!is_end && launches_ < next_look_at_held_) return;
    next_look_at_held_ = UINT64_MAX;
    for (std::size_t i = 0; i < held_.size();) {
        const auto steps = steps_for(*held_[i].kernel, is_end ? Occasion::end : Occasion::wait);
        if (!steps) {
            next_look_at_held_ = std::min(next_look_at_held_, launches_ + (held_[i].kernel->spent_ - own_.left()) / 2);
            ++i;
            continue;
        }
        auto [kernel, choice, run] = std::move(held_[i]);
        held_.erase(held_.begin() + static_cast<std::ptrdiff_t>(i));
        choice.steps = steps;
        run(choice);
        counts_.add(&Totals::launches_passed_over, -choice.launches);
    }
}

void Sampler::end_region() {
    ++region_;
    own_.earn(own_.full());
}

// Other people's kernels get no new steps, so those without a finding keep their checked launches.
void Sampler::forget(KernelSamples& kernel) {
    auto& tally = tallies_[kernel.counter];
    tally.given_up = tally.launches - tally.checked;
    kernel.was_paused_ = false;
    if (kernel.counter == 0 && !std::exchange(kernel.has_findings_, false)) return;
    kernel.spent_ = 0;
    kernel.ran_out_ = false;
    kernel.checked_.clear();
    kernel.strains_.clear();
}

std::optional<KernelCoverage> Sampler::news_of(std::uint16_t counter, bool is_end) {
    auto& [kernel, launches, checked, given_up, told_launches, told_checked, blocks, blocks_run] = tallies_[counter];
    if (launches == told_launches && checked == told_checked && blocks == 0) return std::nullopt;
    const bool is_due = is_end || launches - told_launches > told_launches / 8 ||
                        (launches > checked) != (told_launches > told_checked);
    if (!is_due) return std::nullopt;
    return KernelCoverage{.kernel = kernel,
                          .launches = launches - std::exchange(told_launches, launches),
                          .launches_checked = checked - std::exchange(told_checked, checked),
                          .blocks = std::exchange(blocks, 0),
                          .blocks_run = std::exchange(blocks_run, 0)};
}

}  // namespace launchcheck
