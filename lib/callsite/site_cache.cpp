#include "callsite/site_cache.h"

#include <utility>

namespace launchcheck {

[[gnu::hot]] const SiteCache::Entry* SiteCache::search(std::uint64_t key, std::uintptr_t depth) const {
    for (auto index = index_of(key); entries_[index].key != 0; index = (index + 1) & mask_) {
        const auto& entry = entries_[index];
        if (entry.key == key || (entry.key == (key | compares_returns) && entry.known->is_on_stack(depth)))
            return &entry;
    }
    return nullptr;
}

void SiteCache::insert(Entry entry) {
    auto index = index_of(entry.key);
    while (entries_[index].key != 0) index = (index + 1) & mask_;
    entries_[index] = entry;
}

const Trace* SiteCache::add(Tracer& tracer, const void* kind, std::uintptr_t depth) {
    const auto* known = tracer.frequent_call(kind, depth);
    if (const auto generation = Python::generation(); generation != generation_ || used_ == Tracer::most_kept) {
        *this = {};
        generation_ = generation;
    }
    const auto python = tracer.python();
    walker_ = python ? Python::Walker{*python} : Python::Walker{};
    if (python) python->watch_frames();
    if (4 * used_ >= entries_.size()) {
        const auto old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
        mask_ = entries_.size() - 1;
        for (const auto entry : old) {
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
