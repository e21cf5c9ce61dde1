#include "callsite/site_cache.h"

#include <utility>

#include "model/digest.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t compares_returns = 1;
constexpr std::uint64_t stale_key = 2;  // No entry has it.

}  // namespace

[[gnu::hot]] std::uint64_t SiteCache::key_of(const void* kind, std::uintptr_t depth) const {
    if (generation_ != Python::generation()) return stale_key;
    Digest digest{walker_.hash() + borrowed_hash()};
    digest.add(reinterpret_cast<std::uintptr_t>(kind));
    digest.add(depth);
    const auto key = (digest.value | 4) & ~compares_returns;
    __builtin_prefetch(&entries_[index_of(key)]);
    return key;
}

[[gnu::hot]] std::optional<const Trace*> SiteCache::find(std::uint64_t key) const {
    for (auto index = index_of(key); entries_[index].key != 0; index = (index + 1) & (entries_.size() - 1)) {
        const auto [its_key, known] = entries_[index];
        if (its_key == key || (its_key == (key | compares_returns) && known->is_on_stack()))
            return known ? &known->trace : nullptr;
    }
    return std::nullopt;
}

void SiteCache::insert(Entry entry) {
    auto index = index_of(entry.key);
    while (entries_[index].key != 0) index = (index + 1) & (entries_.size() - 1);
    entries_[index] = entry;
}

const Trace* SiteCache::add(Tracer& tracer, const void* kind, std::uintptr_t depth) {
    // The rest of the room stays for allocations, frees and first launches.
    const auto* known = tracer.known_at(kind, depth, Tracer::most_kept / 4 * 3);
    if (const auto generation = Python::generation(); generation != generation_ || used_ == Tracer::most_kept) {
        *this = {};
        generation_ = generation;
    }
    const auto python = tracer.python();
    walker_ = python ? Python::Walker{*python} : Python::Walker{};
    if (python) python->watch_frames();
    if (2 * used_ >= entries_.size()) {
        for (const auto entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
            if (entry.key != 0) insert(entry);
        }
    }
    if (const auto key = key_of(kind, depth); key != stale_key) {
        insert({key | (known && !known->is_known_by_python ? compares_returns : 0), known});
        ++used_;
    }
    return known ? &known->trace : nullptr;
}

}  // namespace launchcheck
