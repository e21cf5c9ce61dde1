#include "state/kernel_registry.h"

#include <algorithm>

namespace launchcheck {

// Runtime 11 loads its modules through a private interface, so an owner may turn up that we never saw loaded.
KernelRegistry::Loaded& KernelRegistry::loaded_by(Handle owner) {
    auto& loaded = by_owner_[owner];
    if (!loaded) loaded = std::make_shared<Loaded>(Loaded{.first_owner = owner, .owners = {owner}});
    return *loaded;
}

void KernelRegistry::drop(Handle owner) {
    const auto found = by_owner_.find(owner);
    if (found == by_owner_.end()) return;
    const auto loaded = found->second;
    by_owner_.erase(found);
    std::erase(loaded->owners, owner);
    if (loaded->first_owner != owner) return;  // One context's module of a library that lives on.

    for (const auto* other : loaded->owners) by_owner_.erase(other);
    for (const auto& [symbol, entry] : loaded->kernels) {
        for (const auto* handle : entry.handles) {
            by_handle_.erase(handle);
            if (const auto named = by_symbol_.find(symbol); named != by_symbol_.end() && named->second == handle) {
                by_symbol_.erase(named);
            }
            on_change_(handle);
        }
    }
}

void KernelRegistry::bind(Handle handle, HandleKind kind, Entry& entry) {
    by_symbol_[entry.state->symbol] = handle;
    auto& binding = by_handle_[handle];
    if (binding.entry == &entry && binding.kind == kind) return;
    if (binding.entry) std::erase(binding.entry->handles, handle);
    binding = {kind, &entry};
    entry.handles.push_back(handle);
    on_change_(handle);
}

void KernelRegistry::loaded(Handle owner, std::shared_ptr<const StoredImage> image) {
    const std::scoped_lock lock{mutex_};
    drop(owner);
    loaded_by(owner).image = std::move(image);
}

void KernelRegistry::module_of_library(Handle module, Handle library) {
    const std::scoped_lock lock{mutex_};
    auto& loaded = loaded_by(library);
    if (std::ranges::find(loaded.owners, module) != loaded.owners.end()) return;
    drop(module);
    loaded.owners.push_back(module);
    by_owner_[module] = by_owner_.at(library);
}

void KernelRegistry::unloaded(Handle owner) {
    const std::scoped_lock lock{mutex_};
    drop(owner);
}

Registration KernelRegistry::handed_out(Handle handle, HandleKind kind, Handle owner, const std::string& symbol) {
    const std::scoped_lock lock{mutex_};
    auto& loaded = loaded_by(owner);
    auto& entry = loaded.kernels[symbol];
    if (!entry.state) {
        entry.state = std::make_shared<KernelState>();
        entry.state->symbol = symbol;
        entry.state->image = loaded.image;
    }
    bind(handle, kind, entry);
    return {kind, entry.state};
}

void KernelRegistry::function_of_kernel(Handle function, Handle kernel) {
    const std::scoped_lock lock{mutex_};
    if (const auto found = by_handle_.find(kernel); found != by_handle_.end()) {
        bind(function, HandleKind::function, *found->second.entry);
    }
}

void KernelRegistry::changed(Handle handle) {
    const std::scoped_lock lock{mutex_};
    const auto found = by_handle_.find(handle);
    if (found == by_handle_.end()) return on_change_(handle);
    for (const auto* each : found->second.entry->handles) on_change_(each);
}

void KernelRegistry::context_ended() {
    const std::scoped_lock lock{mutex_};
    by_symbol_.clear();
}

std::optional<Registration> KernelRegistry::find(Handle handle) const {
    const std::scoped_lock lock{mutex_};
    const auto found = by_handle_.find(handle);
    if (found == by_handle_.end()) return std::nullopt;
    return Registration{found->second.kind, found->second.entry->state};
}

KernelRegistry::Handle KernelRegistry::latest(const std::string& symbol) const {
    const std::scoped_lock lock{mutex_};
    const auto found = by_symbol_.find(symbol);
    return found == by_symbol_.end() ? nullptr : found->second;
}

}  // namespace launchcheck
