#include "runtime/checks/stream_races.h"

#include <algorithm>

#include "frameworks/cupy.h"
#include "frameworks/pytorch.h"
#include "model/libraries.h"
#include "model/symbol.h"
#include "runtime/checks/footprints.h"

namespace launchcheck {
namespace {

using Ground = StreamRace::Ground;

constexpr const char* unseen_order =
    "work on two streams touches the same bytes, and only a host function, a graph or a wait for a value may order it, "
    "so a race there is not checked";

constexpr const char* order_by_flags =
    "work on two streams touches the same bytes, and only a kernel's flags in memory may order it, so a race there is "
    "not checked";

GivenPointer launch_of(const Work& work) { return {work.at, work.trace, work.record}; }

bool points_to_const(std::string_view kernel, const Arguments::Word& word) {
    const auto types = parameter_types(kernel);
    return word.index < types.size() && contains_any(types[word.index], {" const*"});
}

}  // namespace

StreamRace::Caller caller_in(const Trace* trace) {
    using enum StreamRace::Caller;
    return !trace || trace->python.empty() ? cuda : is_pytorch_watched() ? pytorch : is_cupy_watched() ? cupy : cuda;
}

// A read beside an atomic operation is no race, since a program may watch a counter grow. Two writes of what may be one
// value do no harm.
bool conflict(const MemoryAccess& one, const MemoryAccess& other) {
    if (!one.bytes.overlaps(other.bytes) || one.patched || other.patched) return false;
    if (one.access_kind == other.access_kind) return one.access_kind == AccessKind::writes && one.value != other.value;
    return one.access_kind == AccessKind::writes || other.access_kind == AccessKind::writes;
}

StreamRace::Side side_of(const GivenPointer& launch) {
    return {
        .kernel = demangled(launch.record->kernel.symbol), .stream = to_text(launch.at.stream), .trace = launch.trace};
}

StreamRace::Side side_of(const MemoryAccess& access) {
    StreamRace::Side side{access.kind, {}, to_text(access.at.stream), access.access_kind, {}, access.trace};
    if (access.by_kernel) side.kernel = demangled(access.by_kernel->symbol);
    if (access.by_kernel) side.sample = access.by_kernel->sample;
    return side;
}

StreamRace::Side side_of(const Work& launch) { return side_of(launch_of(launch)); }

StreamRace race_over(Extent bytes, const MemoryAccess& named, StreamRace::Side earlier, StreamRace::Side later) {
    const auto& buffer = named.buffer;
    return {std::move(earlier),
            std::move(later),
            {bytes.base - buffer.base, bytes.size},
            named.by_kernel
                ? named.by_kernel->memory
                : format("{} of {}", buffer.is_tensor ? "a tensor" : "an allocation", counted(buffer.size, "byte"))};
}

StreamRace race_between(const MemoryAccess& earlier, const MemoryAccess& later) {
    const auto base = std::max(later.bytes.base, earlier.bytes.base);
    return race_over({base, std::min(later.bytes.end(), earlier.bytes.end()) - base}, later, side_of(earlier),
                     side_of(later));
}

void StreamRaces::add_flags(Position at, const LoadedKernel* kernel) {
    constexpr std::size_t most_kept = 4096;
    if (flags_.size() % most_kept == most_kept - 1) {
        std::erase_if(flags_, [&](const auto& each) {
            const bool is_finished = history_.order.is_finished({each.first.second, each.second});
            if (is_finished) finished_flags_ = std::max(finished_flags_, each.second);
            return is_finished;
        });
    }
    flags_[{kernel, at.stream}] = at.moment;
}

bool StreamRaces::may_be_ordered_by_flags(Moment since, std::array<const LoadedKernel*, 2> accused) const {
    return finished_flags_ >= since || std::ranges::any_of(flags_, [&](const auto& each) {
               const auto& [kernel, stream] = each.first;
               return (!kernel || std::ranges::count(accused, kernel) == 0) &&
                      (each.second >= since || !history_.order.is_finished({stream, each.second}));
           });
}

bool StreamRaces::may_race(Position earlier, Position later) const {
    if (earlier.stream == later.stream || earlier.moment >= later.moment) return false;
    const auto order = history_.order.order_of(earlier, later.stream);
    if (order == StreamOrder::Order::by_unseen_wait) journal.add_blind_spot(unseen_order);
    return order == StreamOrder::Order::none;
}

std::optional<StreamRaces::Candidate> StreamRaces::with_accesses(const MemoryAccess& access) const {
    const MemoryAccess* earlier = nullptr;
    history_.accesses.find_access(access.bytes, [&](const MemoryAccess& each) {
        if (conflict(each, access) && (!earlier || each.at.moment > earlier->at.moment) && may_race(each.at, access.at))
            earlier = &each;
        return false;
    });
    if (!earlier) return std::nullopt;
    return Candidate{race_between(*earlier, access), earlier->at.moment};
}

// A new tensor's first use must write it, so it conflicts with whatever used the same memory before. Later uses come
// after the first, or else race with that.
std::optional<StreamRaces::Candidate> StreamRaces::with_previous_owner(const Tensor& tensor, const Work& work,
                                                                       const MemoryAccess* access) const {
    std::optional<Candidate> found;
    const auto accuse = [&]<class Use>(const Use& use, const std::shared_ptr<KernelRecord>& unread) {
        if (!use.buffer.is_tensor || use.at.moment > tensor.born || !may_race(use.at, work.at)) return false;
        const auto later = access ? side_of(*access) : side_of(work);
        found = {race_over(tensor.extent(), {.buffer = tensor.extent()}, side_of(use), later),
                 use.at.moment,
                 {unread, access ? nullptr : work.record}};
        found->race.ground = Ground::previous_owner;
        const auto& free = frees_[slot_of(use.buffer.base)];
        if (free.base == use.buffer.base && free.at < tensor.born) found->race.freed_after = free.after;
        return true;
    };
    if (!history_.accesses.find_access(
            tensor.extent(), [&](const MemoryAccess& each) { return !each.patched && accuse(each, nullptr); }))
        history_.accesses.find_pointer(tensor.extent(), [&](const GivenPointer& each) {
            return !each.may_be_leftover && accuse(each, each.record);
        });
    return found;
}

bool StreamRaces::is_only_writer(const GivenPointer& launch, Extent buffer) const {
    return launch.only_writer_of && launch.only_writer_of == history_.memory.birth_of_tensor(buffer.base);
}

bool StreamRaces::shares_other_buffer(const Work& work, Extent buffer, Moment launch) const {
    return std::ranges::any_of(work.arguments.words(), [&](const Arguments::Word& word) {
        const auto other = history_.memory.bounds_of(word.value);
        return other && !other->overlaps(buffer) &&
               history_.accesses.find_pointer(*other,
                                              [&](const GivenPointer& each) { return each.at.moment == launch; });
    });
}

// Two kernels may each write a part of a new tensor, and both be given its start. But a kernel of PyTorch touches the
// very element that it points to, and a pointer to const is for reading. Two kernels that signal to each other need a
// second buffer for that.
std::optional<StreamRaces::Candidate> StreamRaces::with_only_writer(const Work& work, const Arguments::Word& word,
                                                                    Extent buffer) const {
    std::optional<Candidate> found;
    history_.accesses.find_pointer({word.value, 1}, [&](const GivenPointer& launch) {
        if (!launch.only_writer_of || !may_race(launch.at, work.at) || !is_only_writer(launch, buffer)) return false;
        const auto kernel = demangled(work.record->kernel.symbol);
        if (library_of_kernel(kernel) != "PyTorch" &&
            (!points_to_const(kernel, word) || shares_other_buffer(work, buffer, launch.at.moment)))
            return false;
        found = {race_over(buffer, {.buffer = buffer}, side_of(launch), side_of(work)),
                 launch.at.moment,
                 {launch.record, work.record}};
        found->race.ground = Ground::only_new_tensor;
        return true;
    });
    return found;
}

bool StreamRaces::has_no_other_writer(const Work& work, const MemoryAccess& access, Position launch) const {
    const auto is_own_write = [&](const MemoryAccess& each) {
        return each.writes() && each.reach.overlaps(access.reach);
    };
    if (std::ranges::any_of(work.accesses, is_own_write)) return false;
    const auto left = history_.accesses.never_written(access.reach, work.at.stream);
    return left && left->buffer.born < launch.moment && left->ranges.front().size == access.reach.size &&
           !has_unseen_writer(state);
}

// Chunks of one buffer go to several streams rightly, and each launch may be given the buffer's start. So a pointer is
// not enough.
std::optional<StreamRaces::Candidate> StreamRaces::with_pointers(const Work& work, const MemoryAccess& access) const {
    const auto* pytorchs = work.details && access.buffer.is_tensor ? work.details->pytorch_stream : nullptr;
    std::optional<Candidate> found;
    const auto accuse = [&](const GivenPointer& launch, Ground ground) {
        found = {race_over(access.bytes, access, side_of(launch), side_of(access)), launch.at.moment, {launch.record}};
        found->race.ground = ground;
        return true;
    };
    history_.accesses.find_pointer(access.reach, [&](const GivenPointer& launch) {
        if (launch.at.moment >= work.at.moment || history_.order.may_be_before(launch.at, work.at.stream)) return false;
        if (pytorchs && launch.at.stream.stream == pytorchs) return accuse(launch, Ground::not_on_pytorchs_stream);
        if (access.fills_its_buffer() && !launch.may_be_leftover) return accuse(launch, Ground::whole_buffer_written);
        if (access.access_kind == AccessKind::reads && is_only_writer(launch, access.buffer))
            return accuse(launch, Ground::only_new_tensor);
        return has_no_other_writer(work, access, launch.at) && accuse(launch, Ground::no_other_writer);
    });
    const auto long_launch = found || !pytorchs ? cut_short_.end() : cut_short_.find({nullptr, pytorchs});
    if (long_launch != cut_short_.end() && !history_.order.may_be_before(long_launch->second.at, work.at.stream) &&
        has_no_other_writer(work, access, long_launch->second.at))
        accuse(long_launch->second, Ground::not_on_pytorchs_stream);
    return found;
}

// A library's kernel that waits for others is no more to be accused than the user's.
bool StreamRaces::may_be_ordered_by_others(Moment since, const Unread& unread) const {
    const auto if_own = [](const auto& record) {
        return record && record->identity().is_own ? &record->kernel : nullptr;
    };
    return may_be_ordered_by_flags(since, {if_own(unread[0]), if_own(unread[1])});
}

void StreamRaces::report(const Work& work, Candidate& candidate) {
    report(work, candidate.race, may_be_ordered_by_others(candidate.since, candidate.unread));
}

void StreamRaces::report(const Work& work, StreamRace& race, bool may_be_ordered) {
    if (state.has_unseen_work) return;
    if (may_be_ordered) return journal.add_blind_spot(order_by_flags);
    race.caller = caller_in(race.later.trace);
    reported_.add(journal, {race.earlier.trace, race.later.trace}, [&] {
        const auto about = work.record ? About{work.record->kernel.symbol, work.launch, &work.record->device} : About{};
        return reporter.report({stream_race(race, reporter.locate())}, about, or_unknown(work.trace));
    });
}

bool StreamRaces::judge(const Work& work) {
    std::optional<Candidate> found;
    if (history_.order.has_several()) {
        for (const auto& access : work.accesses) {
            const auto unused = access.buffer.is_tensor
                                    ? history_.memory.take_unused_tensor(access.bytes.base, work.at.moment)
                                    : std::nullopt;
            if (unused && !found) found = with_previous_owner(*unused, work, &access);
        }
        for (auto access = work.accesses.begin(); !found && access != work.accesses.end(); ++access)
            found = with_accesses(*access);
        for (auto access = work.accesses.begin(); !found && access != work.accesses.end(); ++access)
            found = with_pointers(work, *access);
    }
    // Where a kernel's two ends are the same bytes, the lowest is the one that stays.
    for (const auto& access : work.accesses | std::views::reverse) history_.accesses.add(access);
    if (history_.accesses.has_dropped())
        journal.add_blind_spot("so much work was unfinished at once that races with the older work are not checked");
    if (found) report(work, *found);
    return found.has_value();
}

std::optional<StreamRaces::Candidate> StreamRaces::with_whole_write(const Work& work, std::uint64_t pointer,
                                                                    Extent buffer) const {
    std::optional<Candidate> found;
    const auto races = [&](const MemoryAccess& each) {
        if (!each.fills_its_buffer() || !each.reach.holds(pointer) || !may_race(each.at, work.at)) return false;
        found = {race_over(each.reach, {.buffer = each.buffer}, side_of(each), side_of(work)),
                 each.at.moment,
                 {work.record}};
        found->race.ground = Ground::whole_buffer_written;
        return true;
    };
    // Of a kernel's writes the map has only the two ends.
    if (!history_.accesses.find_access({pointer, 1}, races) && buffer.base != pointer)
        history_.accesses.find_access({buffer.base, 1}, races);
    return found;
}

bool StreamRaces::judge_by_arguments(const Work& work, bool is_node) {
    std::optional<Candidate> found;
    Tensor just_allocated;
    int new_tensors = 0;
    std::uint64_t previous_end = 0;
    given_.clear();
    work.arguments.for_each_word([&](const Arguments::Word& word) {
        const auto buffer = history_.memory.bounds_of(word.value);
        // The end of a range may be the start of the next tensor.
        const bool may_be_end =
            std::exchange(previous_end, buffer ? buffer->end() : 0) == word.value && word.is_whole();
        const bool is_tensor = buffer && buffer->is_tensor && !may_be_end;
        if (buffer || history_.memory.live_at(word.value)) given_.emplace_back(word, is_tensor ? *buffer : Extent{});
        if (!buffer || word.is_in_large_struct()) return;
        const auto unused =
            is_tensor && !is_node ? history_.memory.take_unused_tensor(word.value, work.at.moment) : std::nullopt;
        if (unused && unused->born > work.previous_work.value_or(unused->born)) {
            just_allocated = *unused;
            ++new_tensors;
        }
        if (unused && !found) found = with_previous_owner(*unused, work, nullptr);
        if (!found) found = with_whole_write(work, word.value, *buffer);
        if (!found && !unused && is_tensor) found = with_only_writer(work, word, *buffer);
    });
    if (found) report(work, *found);
    if (is_node) return found.has_value();
    auto pointer = launch_of(work);
    if (work.arguments.bytes.size() < parameter_bytes(work.arguments.layout)) cut_short_[work.at.stream] = pointer;
    for (const auto& [word, buffer] : given_) {
        pointer.may_be_leftover = word.is_in_large_struct();
        pointer.buffer = buffer;
        const bool is_output =
            !pointer.may_be_leftover && new_tensors == 1 && just_allocated.extent().holds(word.value);
        pointer.only_writer_of = is_output ? std::optional{just_allocated.born} : std::nullopt;
        history_.accesses.add(word.value, pointer);
    }
    return found.has_value();
}

}  // namespace launchcheck
