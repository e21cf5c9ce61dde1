#include "runtime/checks/patched_hazards.h"

#include <algorithm>

#include "dryrun/rules/rules.h"
#include "runtime/checks/footprints.h"
#include "runtime/checks/patched_call.h"

namespace launchcheck {
namespace {

auto watched_buffers(const PatchedFootprint& footprint) {
    return footprint.target->bounds.buffers | std::views::take(patch::watched_buffers) |
           std::views::filter([](const auto& each) { return each.word.has_value(); }) |
           std::views::transform(&patch::Bounds::Named::bytes);
}

bool is_known(const MemoryAccess& access) { return !access.patched || access.patched->is_known; }

// An access that a launch has turned out to make.
struct SureAccess : MemoryAccess {
    const patch::EndAccess* end = nullptr;
};

std::vector<SureAccess> sure_accesses(const MemoryAccess& access) {
    if (!access.patched) return {{access}};
    std::vector<SureAccess> all;
    for (const auto& end : access.patched->accesses) {
        if (end.bytes().overlaps(access.bytes))
            all.push_back(
                {{end.bytes(), end.bytes(), end.buffer, end.access_kind(), access.value, access.at, access.trace},
                 &end});
    }
    return all;
}

MemoryAccess in_words(SureAccess access, const PatchedFootprint* footprint) {
    if (!footprint) return access;
    auto witness = footprint->witness_of(*access.end);
    access.by_kernel.reset(new KernelAccess{footprint->record->kernel.symbol,
                                            std::move(witness.memory),
                                            {witness.offset, witness.bytes, witness.thread, witness.location}});
    return access;
}

// A kernel of the user's may wait for the other side, or be waited for. The patch does not see each volatile access.
// But a flag lies in a small buffer, or in a second one that both kernels have.
bool may_use_flags(const MemoryAccess& side, const MemoryAccess& other) {
    constexpr std::uint64_t largest_flags = 64;
    if (!side.patched || !side.patched->record->identity().is_own) return false;
    const auto is_shared = [&](Extent buffer) {
        return !buffer.overlaps(side.buffer) &&
               std::ranges::any_of(watched_buffers(*other.patched), [&](Extent each) { return each.overlaps(buffer); });
    };
    return side.patched->may_signal || side.buffer.size <= largest_flags ||
           contains_any(side.patched->record->identity().name, {"volatile"}) ||
           (other.patched && other.patched->record->identity().is_own &&
            std::ranges::any_of(watched_buffers(*side.patched), is_shared));
}

}  // namespace

PatchedHazards::Suspicion* PatchedHazards::room_for_entry(const Work& work) {
    constexpr std::size_t most_kept = 1 << 16;  // That is 30 MB, and ten for each launch whose table has room.
    if (entries_ == most_kept) {
        journal.add_blind_spot("so much work was unfinished at once that races with patched launches are not checked");
        return nullptr;
    }
    ++entries_;
    if (!suspicions_.empty() && suspicions_.back().work.at.moment == work.at.moment) return &suspicions_.back();
    return &suspicions_.emplace_back(Work{
        .at = work.at, .trace = work.trace, .record = work.record, .launch = work.launch, .patched = work.patched});
}

void PatchedHazards::add_pairs(const Work& work, const MemoryAccess& access) {
    const auto record_of = [](const MemoryAccess& side) { return side.patched ? side.patched->record : nullptr; };
    history_.accesses.find_access(access.bytes, [&](const MemoryAccess& each) {
        const bool is_suspect = (each.patched || access.patched) && each.at.stream != access.at.stream &&
                                each.at.moment < access.at.moment &&
                                !history_.order.may_be_before(each.at, access.at.stream);
        if (auto* const suspicion = is_suspect ? room_for_entry(work) : nullptr)
            suspicion->pairs.push_back(
                {each, access, races_.may_be_ordered_by_others(each.at.moment, {record_of(each), record_of(access)})});
        return false;
    });
}

void PatchedHazards::compare(const Work& work, bool has_raced) {
    if (!work.patched) {
        if (!has_launches_ || has_raced) return;
        for (const auto& access : work.accesses) add_pairs(work, access);
        return;
    }
    has_launches_ = true;
    const auto value = std::hash<std::string>{}(work.record->kernel.symbol);
    for (const auto buffer : watched_buffers(*work.patched)) {
        for (const Extent byte : {Extent{buffer.base, 1}, Extent{buffer.end() - 1, 1}}) {
            const MemoryAccess access{.bytes = byte,
                                      .reach = byte,
                                      .buffer = buffer,
                                      .value = value,
                                      .at = work.at,
                                      .trace = work.trace,
                                      .patched = work.patched};
            if (!has_raced) add_pairs(work, access);
            history_.accesses.add(access);
        }
    }
}

// Libraries read unwritten bytes and drop them, as PyTorch's top-k and cuBLAS do.
void PatchedHazards::note_unwritten(const Work& launch) {
    if (!launch.record->identity().is_own) return;
    for (const auto buffer : watched_buffers(*launch.patched)) {
        auto left = history_.accesses.never_written(buffer);
        const bool is_sure = left && history_.order.is_followed(launch.at.stream) &&
                             !races_.may_be_ordered_by_flags(launch.at.moment, {&launch.record->kernel});
        if (auto* const suspicion = is_sure ? room_for_entry(launch) : nullptr)
            suspicion->unwritten.push_back(std::move(*left));
    }
}

bool PatchedHazards::races(const Suspicion& suspicion) {
    for (const auto& [earlier, later, may_be_ordered] : suspicion.pairs) {
        for (const auto& one : sure_accesses(earlier)) {
            for (const auto& other : sure_accesses(later)) {
                if (!conflict(one, other)) continue;
                auto race = race_between(in_words(one, earlier.patched.get()), in_words(other, later.patched.get()));
                races_.report(suspicion.work, race,
                              may_be_ordered || may_use_flags(earlier, later) || may_use_flags(later, earlier));
                return true;
            }
        }
    }
    return false;
}

// A patch cannot tell whether a value is used. So a kernel that only moves bytes is known by its name.
void PatchedHazards::judge_reads(const Suspicion& suspicion) {
    const auto& work = suspicion.work;
    for (const auto& left : suspicion.unwritten) {
        const auto& all = work.patched->accesses;
        const auto read = std::ranges::find_if(all, [&](const patch::EndAccess& each) {
            const auto holds_it = [bytes = each.bytes()](Extent range) {
                return range.holds(bytes.base) && range.holds(bytes.end() - 1);
            };
            return std::ranges::any_of(left.ranges, holds_it) && patch::reads_old_bytes(each, all);
        });
        if (read == all.end()) continue;
        return reported_reads_.add(journal, {work.trace, nullptr}, [&]() -> std::vector<Finding> {
            if (contains_any(work.record->kernel.symbol, {"copy", "Copy", "cpy"}) || has_unseen_writer(state))
                return {};
            const auto witness = work.patched->witness_of(*read);
            auto finding =
                ptx::with_witness(ptx::unwritten_buffer_finding(witness, left.filled.value_or(0), false), witness);
            finding.notes.emplace_back(
                "We saw the read in the kernel's machine code, and not what became of the value.");
            add_buffer_sites(finding, left, reporter.locate());
            return reporter.report({finding}, {work.record->kernel.symbol, work.launch, &work.record->device},
                                   or_unknown(work.trace));
        });
    }
}

void PatchedHazards::judge() {
    std::erase_if(suspicions_, [&](const Suspicion& each) {
        const auto are_known = [](const Pair& pair) { return is_known(pair.earlier) && is_known(pair.later); };
        if ((each.work.patched && !each.work.patched->is_known) || !std::ranges::all_of(each.pairs, are_known))
            return false;
        if (!races(each)) judge_reads(each);
        entries_ -= each.pairs.size() + each.unwritten.size();
        return true;
    });
}

}  // namespace launchcheck
