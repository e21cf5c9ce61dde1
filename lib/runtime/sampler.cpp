#include "runtime/sampler.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <set>

#include "results/tally.h"

namespace launchcheck {
namespace {

using Choice = Sampler::Choice;

// A process's budget for the user's own kernels takes about 0.1 s to spend.
constexpr std::uint64_t own_steps = 5 * usual_steps;
constexpr std::uint64_t steps_for_a_run = 1000;  // What a dry run costs beside its steps.
constexpr std::uint64_t steps_for_parsing = 4000;

// A program often runs a kernel a few times by itself, to warm it up, and only then in earnest.
constexpr std::uint64_t first_launches = 64;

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

// Pages cost nothing until they are touched, so a thread pays only for the kernels that it launches.
ThreadSamples::ThreadSamples() : counts_{static_cast<KernelCounts*>(std::calloc(1, sizeof(KernelCounts))), std::free} {
    if (!counts_) throw std::bad_alloc{};
}

bool ThreadSamples::repeats_nearby(Digest digest) const {
    for (std::size_t other = 0; other < group_size; ++other) {
        if (tags_[slot_of(digest) ^ other] == tag_of(digest)) return true;
    }
    return false;
}

bool ThreadSamples::passes_over_again(Digest digest, std::uint64_t count) {
    constexpr std::uint64_t retry_interval = 1009;  // A prime near the least that a dry run costs.
    if (!repeats_nearby({~digest.value})) return false;
    if (count < next_retry_) return true;
    next_retry_ = count + retry_interval;
    return false;
}

// A new tag takes its own slot, which the fast path reads. The tag that was there moves to a free slot of the group, or
// else to one that changes with time. With a fixed order, the launches of a loop could keep driving each other out.
void ThreadSamples::remember(Digest digest) {
    if (repeats_nearby(digest)) return;
    const auto slot = slot_of(digest);
    auto refuge = slot ^ (mixed(0, credited_) >> 32) % group_size;
    for (std::size_t other = group_size; other-- > 0;) {
        if (tags_[slot ^ other] == 0) refuge = slot ^ other;
    }
    tags_[refuge] = tags_[slot];
    tags_[slot] = tag_of(digest);
}

Sampler::Sampler(Mode mode, FindAllocation bounds_of, Counts& counts, std::atomic<int>& slow_path_holds)
    : mode_{mode},
      bounds_of_{std::move(bounds_of)},
      counts_{counts},
      slow_path_holds_{slow_path_holds},
      own_{own_steps},
      others_{own_steps / 2} {}

void Sampler::begin(KernelSamples& kernel, const Introduction& introduction) {
    if (kernel.has_begun_) return;
    const auto [given_name, is_dry_run, program, is_from_python] = introduction;
    std::string name{given_name};
    auto steering = program ? steering_arguments(*program) : std::vector<Parameter>{};
    const std::scoped_lock lock{mutex_};
    if (kernel.has_begun_) return;
    if (!name.empty()) {
        if (tallies_.size() > max_coverage && !counters_.contains(name)) name = "(further kernels)";
        const auto [entry, is_new] = counters_.try_emplace(name, static_cast<std::uint16_t>(tallies_.size()));
        if (is_new) tallies_.push_back({name});
        kernel.counter = entry->second;
    }
    kernel.is_dry_run = is_dry_run;
    for (std::size_t i = 0; program && i < std::min<std::size_t>(program->parameters.size(), 64); ++i) {
        const auto [offset, size] = program->parameters[i];
        const auto is_within = [begin = offset, end = offset + size](Parameter field) {
            return field.offset >= begin && field.offset < end;
        };
        if (std::ranges::none_of(steering, is_within)) kernel.data_parameters |= std::uint64_t{1} << i;
    }
    kernel.steering = std::move(steering);
    kernel.has_program_ = is_dry_run && program;
    kernel.orders_pointers_ =
        program && std::ranges::any_of(program->code, [](const ptx::Instruction& each) {
            const auto& type = each.form.type;
            const bool is_ordering =
                each.row->algebra == ptx::Algebra::comparison && each.row->mode == ptx::Mode::bound;
            return is_ordering && type.bits == 64 && !type.is_signed && !type.is_float && !each.is_data;
        });
    kernel.has_layouts_ = kernel.has_program_ && is_from_python && kernel.counter != 0;
    if (kernel.has_program_) budget_of(kernel).charge(steps_for_parsing);
    kernel.has_begun_ = true;
}

bool Sampler::needs_each_launch(const KernelSamples& kernel) const {
    return !kernel.has_begun_ || (kernel.is_dry_run && mode_ == Mode::all) ||
           (kernel.has_layouts_ && mode_ == Mode::thorough) ||
           (kernel.has_program_ && kernel.counter != 0 && kernel.launches_ < first_launches);
}

// Asking takes many times as long as the launch. A view has the same pointer as its tensor, so no hash can tell the
// two.
bool Sampler::needs_layouts(const KernelSamples& kernel) const {
    return kernel.has_layouts_ && (mode_ != Mode::usual || kernel.launches_ < 4 * first_launches);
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
        const auto bounds = field.size == 8 ? bounds_of_(value) : std::nullopt;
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
        for (const auto& earlier : choice.pointers) {
            if (kernel.orders_pointers_) key.add(value < earlier.value ? 1 : 0);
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

// A step for each launch costs about as much as the fast path does.
void Sampler::earn(KernelSamples& kernel, const Offer& offer) {
    std::uint64_t launches = 1;
    if (auto* const thread = offer.thread) {
        budget_of(kernel).earn(offer.thread_launches - std::exchange(thread->credited_, offer.thread_launches));
        const auto repeats = thread->repeats_of(kernel.counter).all();
        launches += repeats - std::exchange(thread->counts_->credited.at(kernel.counter), repeats);
    }
    kernel.spent_ -= std::min(kernel.spent_, launches);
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
    const auto left = budget_of(kernel).left;
    const auto share = occasion == Occasion::launch ? left / 2 : left;
    if (occasion != Occasion::end && kernel.spent_ >= share && !(is_own && kernel.spent_ == 0)) return std::nullopt;
    // No dry run takes all that is left, and none has too few steps to be of use.
    return std::clamp(left / 2, usual_steps / 20, most);
}

Choice* Sampler::held_choice(const KernelSamples& kernel) {
    const auto held = std::ranges::find(held_, &kernel, &decltype(held_)::value_type::first);
    return held == held_.end() ? nullptr : &held->second.choice;
}

void Sampler::pass_over(KernelSamples& kernel, Choice& choice) {
    counts_.add(&Totals::launches_passed_over);
    choice.hardness = hardness_of(choice.strains, kernel.strains_);
    auto* const hardest = held_choice(kernel);
    choice.is_hardest = !hardest || choice.hardness > hardest->hardness;
    if (!choice.is_hardest && hardest->exact_key == choice.exact_key && hardest->strains == choice.strains)
        ++hardest->launches;
}

void Sampler::count_checked(KernelSamples& kernel) {
    ++kernel.launches_;
    const std::scoped_lock lock{mutex_};
    ++tallies_[kernel.counter].launches;
    ++tallies_[kernel.counter].checked;
}

Choice Sampler::choose(KernelSamples& kernel, const Offer& offer) {
    // Nothing is claimed of other people's kernels. Once half of their budget is gone, most of their new launches are
    // not even offered. A prime comes to each kernel of a loop in turn.
    constexpr std::uint64_t offer_interval = 61;
    constexpr std::uint64_t steps_for_an_offer = 8;

    auto choice = described(kernel, offer);
    kernel.launches_ += choice.launches;
    const std::scoped_lock lock{mutex_};
    earn(kernel, offer);
    if (kernel.counter == 0 && offer.thread) {
        others_.charge(steps_for_an_offer);
        if (others_.left < others_.full / 2) offer.thread->next_offer_ = offer.thread_launches + offer_interval;
    }
    auto& tally = tallies_[kernel.counter];
    tally.launches += choice.launches;
    const bool is_covered_for_any_data = is_covered(kernel, choice, 0);
    if (is_covered_for_any_data || is_covered(kernel, choice, choice.data)) {
        tally.checked += choice.launches;
    } else {
        choice.strains = strains_of(kernel, offer, choice);
        // A node cannot wait, since its findings are due at its graph's replay. So it may use the steps that a wait
        // may.
        choice.steps = steps_for(kernel, offer.kind == Offer::Kind::node ? Occasion::wait : Occasion::launch);
        if (!choice.steps && kernel.counter != 0 && kernel.has_program_ && choice.launches != 0) {
            pass_over(kernel, choice);
            if (offer.thread) offer.thread->remember({~offer.digests.back().value});
            choice.opens_a_gap = tally.launches == tally.checked + 1;
            choice.is_hardest = choice.is_hardest && offer.kind == Offer::Kind::launch;
        }
        if (!choice.steps) return choice;
    }
    if (offer.thread) offer.thread->remember(offer.digests.front());
    if (offer.thread && is_covered_for_any_data) offer.thread->remember(offer.digests.back());
    return choice;
}

void Sampler::learn(KernelSamples& kernel, const Choice& choice, const Snapshot& snapshot, const Outcome& outcome) {
    constexpr std::size_t most_kept = 4096;  // To forget them costs only steps.
    // The same mistake may be made again in other buffers, from another line.
    const bool has_findings =
        std::ranges::any_of(outcome.findings, [](const Finding& each) { return each.severity != Severity::note; });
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
    const std::scoped_lock lock{mutex_};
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
    if (auto* const held = held_choice(kernel)) held->hardness = hardness_of(held->strains, kernel.strains_);
}

void Sampler::hold(KernelSamples& kernel, Choice choice, Run run) {
    Held held{std::move(choice), std::move(run)};  // The launch that it replaces is destroyed outside the lock.
    const std::scoped_lock lock{mutex_};
    auto entry = std::ranges::find(held_, &kernel, &decltype(held_)::value_type::first);
    if (entry == held_.end()) entry = held_.insert(entry, {&kernel, {}});
    if (held.choice.hardness >= entry->second.choice.hardness) std::swap(held, entry->second);
    holds_any_ = true;
}

void Sampler::run_held(bool is_end) {
    while (holds_any_) {
        std::unique_lock lock{mutex_};
        std::optional<std::uint64_t> steps;
        const auto due = std::ranges::find_if(held_, [&](const auto& each) {
            steps = steps_for(*each.first, is_end ? Occasion::end : Occasion::wait);
            return steps.has_value();
        });
        if (due == held_.end()) return;
        auto [choice, run] = std::move(due->second);
        held_.erase(due);
        holds_any_ = !held_.empty();
        lock.unlock();
        choice.steps = steps;
        run(choice);
        counts_.add(&Totals::launches_passed_over, -choice.launches);
    }
}

std::uint16_t Sampler::counters() const {
    const std::scoped_lock lock{mutex_};
    return static_cast<std::uint16_t>(tallies_.size() - 1);
}

std::optional<KernelCoverage> Sampler::news_of(std::uint16_t counter, Repeats repeats, bool is_end) {
    const std::scoped_lock lock{mutex_};
    auto& tally = tallies_[counter];
    const auto launches = tally.launches + repeats.all();
    const auto checked = tally.checked + repeats.checked;
    // Another thread may have told of a later sum of repeats.
    if (launches < tally.told_launches || checked < tally.told_checked) return std::nullopt;
    KernelCoverage news{.kernel = tally.kernel,
                        .launches = launches - tally.told_launches,
                        .launches_checked = checked - tally.told_checked};
    const bool is_due = is_end || news.launches > tally.told_launches / 8 ||
                        (launches > checked) != (tally.told_launches > tally.told_checked);
    if (!is_due || news.launches + news.launches_checked == 0) return std::nullopt;
    tally.told_launches = launches;
    tally.told_checked = checked;
    return news;
}

bool Sampler::is_among_first(const KernelSamples& kernel) const {
    return kernel.counter != 0 && kernel.launches_ <= first_launches;
}

// A line's first visits show most of its mistakes. Later ones are compared ever more rarely.
bool Sampler::is_due(const Trace* site) {
    constexpr std::uint64_t first_visits = 8;
    const std::scoped_lock lock{mutex_};
    const auto visits = ++visits_[site];
    return visits <= first_visits || std::has_single_bit(visits) || mode_ == Mode::all;
}

void Sampler::compare_next_launches() {
    constexpr int launches = 32;  // About those of one layer of a model.
    if (launches_to_compare_.exchange(launches) == 0) ++slow_path_holds_;
}

bool Sampler::compares_next_launch() {
    auto left = launches_to_compare_.load();
    while (left > 0 && !launches_to_compare_.compare_exchange_weak(left, left - 1)) {
    }
    if (left == 1) --slow_path_holds_;
    return left > 0 || mode_ == Mode::all;
}

}  // namespace launchcheck
