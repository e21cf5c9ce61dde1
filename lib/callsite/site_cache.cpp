#include "callsite/site_cache.h"

#include <utility>

#include "model/digest.h"

namespace launchcheck {

[[gnu::hot]] std::uint64_t SiteCache::key_of(const void* kind, std::uintptr_t depth) {
    if (generation_ != Python::generation()) [[unlikely]]
        return stale_key;
    const auto python = walker_.hash() + (stack_on_loan.load(std::memory_order_relaxed) ? borrowed_hash() : 0);
    Digest digest{python != 0 ? python : depth};
    digest.add(reinterpret_cast<std::uintptr_t>(kind));
    const auto key = (digest.value | 2 * stale_key) & ~compares_returns;
    __builtin_prefetch(&entries_[index_of(key)]);
    return key;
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
    if (2 * used_ >= entries_.size()) {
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
