#include "runtime/kernels/registry.h"

#include <algorithm>
#include <utility>

namespace launchcheck {

// Runtime 11 loads its modules through a private interface, so an owner may turn up that we never saw loaded.
KernelRegistry::Loaded& KernelRegistry::loaded_by(Handle owner) {
    auto& loaded = by_owner_[owner];
    if (!loaded) loaded = std::make_shared<Loaded>(Loaded{.first_owner = owner, .owners = {owner}});
    return *loaded;
}

void KernelRegistry::unbind(Handle handle, std::optional<Gone> gone) {
    constexpr std::size_t most_unloaded = 1 << 14;
    const auto binding = by_handle_.extract(handle).mapped();
    std::erase(binding.entry->handles, handle);
    const auto& symbol = binding.entry->kernel->symbol;
    if (const auto named = by_symbol_.find(symbol); named != by_symbol_.end() && named->second == handle)
        by_symbol_.erase(named);
    known_.erase(handle);
    ++generation_;
    if (!gone) return;
    if (unloaded_.size() == most_unloaded) unloaded_.clear();
    // Only the name is kept, so that a copy of the image can go.
    auto& registration = (unloaded_[handle] = {binding.registration(), *gone}).registration;
    registration.kernel = std::make_shared<LoadedKernel>(symbol);
    registration.kernel->first_launch = binding.entry->kernel->first_launch.load();
}

void KernelRegistry::drop(Handle owner, std::optional<Gone> gone) {
    contexts_by_module_.erase(owner);
    const auto found = by_owner_.find(owner);
    if (found == by_owner_.end()) return;
    const auto loaded = found->second;
    by_owner_.erase(found);
    std::erase(loaded->owners, owner);
    if (loaded->first_owner != owner) return;  // One context's module of a library that lives on.

    for (const auto* other : loaded->owners) {
        by_owner_.erase(other);
        contexts_by_module_.erase(other);
    }
    for (const auto& [symbol, entry] : loaded->kernels) {
        while (!entry.handles.empty()) unbind(entry.handles.front(), gone);
    }
}

void KernelRegistry::drop_unseen_owners() {
    for (const auto* owner : std::exchange(unseen_owners_, {})) drop(owner);
}

void KernelRegistry::bind(Handle handle, const Binding& binding) {
    unloaded_.erase(handle);
    const auto old = by_handle_.find(handle);
    if (old == by_handle_.end() || old->second.entry != binding.entry || old->second.kind != binding.kind) {
        if (old != by_handle_.end()) unbind(handle, {});
        by_handle_[handle] = binding;
        binding.entry->handles.push_back(handle);
        known_.erase(handle);
    }
    if (const auto& symbol = binding.entry->kernel->symbol; !symbol.empty()) by_symbol_[symbol] = handle;
}

bool KernelRegistry::stands_for(Handle handle, const KernelRecord& record) const {
    const auto found = by_handle_.find(handle);
    return found != by_handle_.end() && found->second.entry->kernel.get() == &record.kernel;
}

const KnownKernel* KernelRegistry::publish(Handle handle, KernelRecord& record, KnownKernel facts) {
    facts.kernel.symbol.clear();
    const std::scoped_lock lock{mutex_};
    const auto* kept = &*facts_.insert(std::move(facts)).first;
    record.known = kept;
    if (stands_for(handle, record)) known_.set(handle, kept);
    return kept;
}

void KernelRegistry::set_policy(Handle handle, KernelRecord& record, const KnownKernel& facts, LaunchPolicy policy) {
    auto whole = facts;
    whole.has_policy = true;
    whole.policy = policy;
    const std::scoped_lock lock{mutex_};
    if (!stands_for(handle, record) || (known_.find(handle) != &facts && record.known != &facts)) return;
    known_.set(handle, record.known = &*facts_.insert(std::move(whole)).first);
}

void KernelRegistry::loaded(Handle owner, std::shared_ptr<const Image> image, LoadSite site) {
    const std::scoped_lock lock{mutex_};
    std::erase(unseen_owners_, owner);
    drop(owner);
    loaded_by(owner).image = std::move(image);
    loaded_by(owner).trace = site.trace;
    if (site.context) contexts_by_module_[owner] = site.context;
}

void KernelRegistry::module_of_library(Handle module, Handle library, Handle context) {
    const std::scoped_lock lock{mutex_};
    auto& loaded = loaded_by(library);
    if (std::ranges::find(loaded.owners, module) != loaded.owners.end()) return;
    std::erase(unseen_owners_, module);
    drop(module);
    loaded.owners.push_back(module);
    by_owner_[module] = by_owner_.at(library);
    contexts_by_module_[module] = context;
}

void KernelRegistry::unloaded(Handle owner, const Trace* trace) {
    const std::scoped_lock lock{mutex_};
    drop(owner, Gone{false, trace});
    drop_unseen_owners();
}

Registration KernelRegistry::handed_out(Handle handle, HandleKind kind, Handle owner, const std::string& symbol) {
    const std::scoped_lock lock{mutex_};
    auto& loaded = loaded_by(owner);
    auto& entry = loaded.kernels[symbol];
    if (!entry.kernel) entry.kernel = std::make_shared<LoadedKernel>(symbol, loaded.image);
    const auto context = contexts_by_module_.find(owner);
    const Binding binding{kind, &entry, context == contexts_by_module_.end() ? nullptr : context->second, loaded.trace};
    bind(handle, binding);
    return binding.registration();
}

Registration KernelRegistry::found_out(Handle handle, HandleKind kind, Handle owner, const std::string& symbol) {
    if (const std::scoped_lock lock{mutex_}; !by_owner_.contains(owner)) unseen_owners_.push_back(owner);
    return handed_out(handle, kind, owner, symbol);
}

void KernelRegistry::function_of_kernel(Handle function, Handle kernel, Handle context) {
    const std::scoped_lock lock{mutex_};
    unloaded_.erase(function);
    if (const auto found = by_handle_.find(kernel); found != by_handle_.end()) {
        bind(function, {HandleKind::function, found->second.entry, context, found->second.loaded_at});
    }
}

void KernelRegistry::reissued(Handle handle) {
    const std::scoped_lock lock{mutex_};
    unloaded_.erase(handle);
}

void KernelRegistry::changed(Handle handle) {
    const std::scoped_lock lock{mutex_};
    const auto found = by_handle_.find(handle);
    if (found == by_handle_.end()) return;
    found->second.entry->kernel->limits_changed();
    for (const auto* each : found->second.entry->handles) known_.erase(each);
}

void KernelRegistry::stub_resolved(Handle stub, Handle handle) {
    const std::scoped_lock lock{mutex_};
    if (const auto found = by_handle_.find(handle); found != by_handle_.end())
        symbols_by_stub_[stub] = found->second.entry->kernel->symbol;
}

void KernelRegistry::context_ended(Handle context, const Trace* trace) {
    const std::scoped_lock lock{mutex_};
    std::vector<Handle> functions;
    for (const auto& [handle, binding] : by_handle_) {
        if (binding.context == context) functions.push_back(handle);
    }
    for (const auto* function : functions) unbind(function, Gone{true, trace});
    for (const auto& [module, its_context] : std::unordered_map{contexts_by_module_}) {
        if (its_context == context) drop(module);
    }
    drop_unseen_owners();
    by_symbol_.clear();  // Not every function's context is known.
}

std::optional<Unloaded> KernelRegistry::find_unloaded(Handle handle) const {
    const std::scoped_lock lock{mutex_};
    const auto found = unloaded_.find(handle);
    return found == unloaded_.end() ? std::nullopt : std::optional{found->second};
}

std::shared_ptr<const Image> KernelRegistry::image_of(Handle handle) const {
    const std::scoped_lock lock{mutex_};
    if (const auto kernel = by_handle_.find(handle); kernel != by_handle_.end())
        return kernel->second.entry->kernel->image;
    const auto owner = by_owner_.find(handle);
    return owner == by_owner_.end() ? nullptr : owner->second->image;
}

bool KernelRegistry::are_one(Handle one, Handle other) const {
    const std::scoped_lock lock{mutex_};
    const auto [first, second] = std::pair{by_handle_.find(one), by_handle_.find(other)};
    return first != by_handle_.end() && second != by_handle_.end() && first->second.entry == second->second.entry;
}

std::optional<Registration> KernelRegistry::find(Handle handle) const {
    const std::scoped_lock lock{mutex_};
    const auto found = by_handle_.find(handle);
    if (found == by_handle_.end()) return std::nullopt;
    return found->second.registration();
}

std::shared_ptr<KernelRecord> KernelRegistry::record_of(Handle handle, const Device& device) const {
    const auto registration = find(handle);
    return registration ? registration->kernel->on(device) : nullptr;
}

std::optional<std::string> KernelRegistry::symbol_of_stub(Handle stub) const {
    if (const auto registration = find(stub)) return registration->kernel->symbol;
    const std::scoped_lock lock{mutex_};
    const auto found = symbols_by_stub_.find(stub);
    return found == symbols_by_stub_.end() ? std::nullopt : std::optional{found->second};
}

KernelRegistry::Handle KernelRegistry::latest(const std::string& symbol) const {
    const std::scoped_lock lock{mutex_};
    const auto found = by_symbol_.find(symbol);
    return found == by_symbol_.end() ? nullptr : found->second;
}

}  // namespace launchcheck
