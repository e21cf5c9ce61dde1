#include "watch/checks/precedents.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

namespace launchcheck {
namespace {

struct Precedents {
    std::mutex mutex;
    std::deque<std::shared_ptr<const Precedent>> newest_first;
};

// A kernel may go by how a pointer is aligned, and by how far apart two into one buffer are.
bool stands_for(const Precedent& precedent, const Launch& launch, const Arguments& arguments) {
    constexpr std::uint64_t widest_access = 16;
    const auto& old = precedent.snapshot;
    if (shape_digest(nullptr, old.launch).value != shape_digest(nullptr, launch).value ||
        old.arguments.size() != arguments.bytes.size())
        return false;
    const Arguments before{{}, old.arguments};
    auto moved = old.arguments;
    for (const auto [offset, first] : precedent.pointers) {
        const auto distance = *arguments.word_at(first) - *before.word_at(first);
        const auto pointer = *before.word_at(offset) + distance;
        if (distance % widest_access != 0 || pointer == 0) return false;
        std::memcpy(&moved[offset], &pointer, sizeof pointer);
    }
    return arguments.has_same_values(moved);
}

}  // namespace

void add_precedent(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments, Footprint footprint) {
    constexpr std::size_t most_kept = 16;
    // A program often runs a kernel once by itself, to warm it up, and only then beside other work.
    constexpr int first_launches = 64;
    if (footprint.stretches.empty()) return;
    Precedent precedent{snapshot, {}, std::move(footprint)};
    std::map<std::uint64_t, std::uint32_t> firsts;
    for (const auto& word : arguments.words()) {
        const auto offset = arguments.layout[word.index].offset + word.offset;
        const auto buffer = std::ranges::find_if(snapshot.buffers, [&](Extent each) { return each.holds(word.value); });
        if (buffer != snapshot.buffers.end())
            precedent.pointers.push_back({offset, firsts.try_emplace(buffer->base, offset).first->second});
    }
    auto& [mutex, all] = record.notes.get<Precedents>();
    const std::scoped_lock lock{mutex};
    record.launches_to_compare = std::max<int>(record.launches_to_compare, all.empty() ? first_launches : 1);
    std::erase_if(all, [&](const auto& each) { return stands_for(*each, snapshot.launch, arguments); });
    all.push_front(std::make_shared<const Precedent>(std::move(precedent)));
    if (all.size() > most_kept) all.pop_back();
}

std::shared_ptr<const Precedent> precedent_for(KernelRecord& record, const Launch& launch, const Arguments& arguments) {
    auto& [mutex, all] = record.notes.get<Precedents>();
    const std::scoped_lock lock{mutex};
    const auto found =
        std::ranges::find_if(all, [&](const auto& each) { return stands_for(*each, launch, arguments); });
    return found == all.end() ? nullptr : *found;
}

Extent reach_of(const Stretch& stretch, const Arguments& arguments) {
    const auto& [lowest, highest] = std::pair{&stretch.lowest, &stretch.highest};
    return {arguments.word_at(stretch.pointer).value_or(0) + lowest->distance,
            static_cast<std::uint64_t>(highest->distance - lowest->distance) + highest->bytes};
}

std::vector<Touch> ends_of(const Stretch& stretch, const std::string& symbol, const Arguments& arguments,
                           const MemoryMap& memory) {
    const auto pointer = arguments.word_at(stretch.pointer).value_or(0);
    const auto buffer = memory.innermost_at(pointer);
    const auto reach = reach_of(stretch, arguments);
    if (!buffer || !buffer->holds(reach.base) || !buffer->holds(reach.end() - 1)) return {};
    std::vector<Touch> ends;
    for (const auto* sample : {&stretch.lowest, &stretch.highest}) {
        ends.push_back({.bytes = {pointer + sample->distance, sample->bytes},
                        .reach = reach,
                        .buffer = *buffer,
                        .deed = stretch.deed,
                        .value = std::hash<std::string>{}(symbol),
                        .access = std::make_shared<const KernelAccess>(KernelAccess{symbol, stretch.memory, *sample})});
    }
    return ends;
}

}  // namespace launchcheck
