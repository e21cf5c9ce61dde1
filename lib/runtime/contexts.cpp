#include "runtime/contexts.h"

#include <cstdint>

namespace launchcheck {
namespace {

template <class Map>
std::optional<typename Map::mapped_type> value_at(const Map& map, const typename Map::key_type& key) {
    const auto found = map.find(key);
    return found == map.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace

void Contexts::seen(Handle context, int device) {
    const std::scoped_lock lock{mutex_};
    devices_[context] = device;
    only_ = devices_.size() == 1 ? context : nullptr;
}

void Contexts::retained_as_primary(Handle context, int device) {
    seen(context, device);
    const std::scoped_lock lock{mutex_};
    primaries_[device] = context;
    ++retains_[device];
}

bool Contexts::released_as_primary(int device) {
    const std::scoped_lock lock{mutex_};
    return retains_[device] > 0 && --retains_[device] == 0;
}

void Contexts::ended(Handle context, const Trace* trace) {
    const std::scoped_lock lock{mutex_};
    gone_[context] = {true, trace};
    std::erase_if(peers_, [&](const auto& pair) { return pair.first == context || pair.second == context; });
}

void Contexts::peer_access_changed(Handle context, Handle peer, bool enabled) {
    const std::scoped_lock lock{mutex_};
    peers_.erase({context, peer});
    if (enabled) peers_.emplace(context, peer);
}

std::optional<ContextFacts> Contexts::facts(Handle context) const {
    if (!context) return std::nullopt;
    const std::scoped_lock lock{mutex_};
    return ContextFacts{reinterpret_cast<std::uintptr_t>(context), value_at(devices_, context)};
}

Contexts::Handle Contexts::primary(int device) const {
    const std::scoped_lock lock{mutex_};
    return value_at(primaries_, device).value_or(nullptr);
}

std::optional<Gone> Contexts::gone(Handle context) const {
    const std::scoped_lock lock{mutex_};
    return value_at(gone_, context);
}

std::optional<int> Contexts::out_of_reach(Handle owner, Handle context) const {
    const std::scoped_lock lock{mutex_};
    const auto theirs = value_at(devices_, owner);
    const auto ours = value_at(devices_, context);
    return ours && theirs != ours && !peers_.contains({context, owner}) ? theirs : std::nullopt;
}

}  // namespace launchcheck
