#include "intercept/bindings.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "intercept/loader.h"
#include "intercept/this_process.h"

namespace launchcheck {
namespace {

struct NewerCall {
    std::atomic<void*> function;
    std::atomic<const char*> name;
    std::atomic<bool> is_noted;
};

constinit std::array<NewerCall, 64> newer_calls{};

void note_newer(std::string_view name) {
    note_unwatched("the program uses a version of {} that is newer than we know", name);
}

// No call that we hook takes a floating-point number, or has this many words of arguments. The surplus is the caller's
// own stack, which is only read.
template <std::size_t Index, class... Words>
CUresult pass_on_newer(Words... words) {
    auto& call = newer_calls[Index];
    if (!call.is_noted.exchange(true)) note_newer(call.name.load());
    return reinterpret_cast<CUresult (*)(Words...)>(call.function.load())(words...);
}

template <std::size_t... Index>
void* newer_entry(std::size_t index, std::index_sequence<Index...> /*all*/) {
    using W = std::uint64_t;
    constexpr std::array entries{&pass_on_newer<Index, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W>...};
    return reinterpret_cast<void*>(entries.at(index));
}

// What to hand out for a version of a hooked call that is newer than our table. It passes the call on, whatever its
// arguments are, and makes it a blind spot. A runtime looks up every call, and makes few of them. `name` is a literal.
void* entry_for_newer_call(std::string_view name, void* function) {
    for (std::size_t i = 0; i < newer_calls.size(); ++i) {
        auto& call = newer_calls.at(i);
        if (void* holder = nullptr; !call.function.compare_exchange_strong(holder, function) && holder != function)
            continue;
        call.name = name.data();
        return newer_entry(i, std::make_index_sequence<newer_calls.size()>{});
    }
    note_newer(name);
    return function;
}

// The table of hooks is complete up to this version of the driver's interface. test_slow_toolkit.py checks that.
constexpr int newest_known_version = 13050;

void* definition_for(std::string_view symbol, std::string_view version, const void* caller) {
    auto found = definitions_of(symbol, version);
    const auto own = module_at(reinterpret_cast<const void*>(&definition_for)).value();
    std::erase_if(found, [&](void* address) {
        const auto module = module_at(address);
        // Had the program's own definition been the one, the call would not have come to us.
        return !module || module->base() == own.base() || module->is_program();
    });
    if (found.size() < 2) return found.empty() ? nullptr : found.front();
    auto* const chosen = loaders_choice(std::string{symbol}, std::string{version}, caller);
    return chosen ? chosen : found.front();
}

// Of the hundreds of hooks, these tell whether launches can be seen.
VerboseLog log_for(std::string_view symbol) {
    return contains_any(symbol, {"LaunchKernel", "GetProcAddress"}) ? verbose_log() : VerboseLog{false};
}

std::string path_at(const void* address) {
    const auto module = module_at(address);
    return module ? module->path() : "no library";
}

void* claim_entry(const Hook& hook, void* function, std::string_view by) {
    for (std::size_t i = 0; i < handed_out_entries; ++i) {
        void* holder = nullptr;
        const bool is_new = hook.targets->handed_out.at(i).compare_exchange_strong(holder, function);
        if (const auto log = log_for(hook.symbol); is_new && log.is_on())
            log("layer: {} is handed out by {}, and passed on to {}", hook.symbol, by, path_at(function));
        if (is_new || holder == function) return hook.entries().at(i);
    }
    note_unwatched("the process has too many copies of {} to watch them all", hook.symbol);
    return function;
}

const Hook* hook_for_symbol(std::string_view symbol) {
    const auto hooks = named_hooks();
    const auto found = std::ranges::find(hooks, symbol, &Hook::symbol);
    return found == hooks.end() ? nullptr : &*found;
}

const Hook* hook_for_procedure(std::string_view name, int version, Flavour flavour) {
    const Hook* best = nullptr;
    for (const auto& hook : named_hooks()) {
        if (hook.name != name || hook.since > version || hook.flavour > flavour) continue;
        if (!best || std::pair{hook.since, hook.flavour} > std::pair{best->since, best->flavour}) best = &hook;
    }
    return best;
}

}  // namespace

void* bind_import(Targets& targets, std::string_view symbol, std::string_view version, const void* caller) noexcept {
    const int saved_errno = errno;
    void* target = nullptr;
    try {
        target = definition_for(symbol, version, caller);
        // Code that was generated at run time lies in no module.
        const auto address = reinterpret_cast<std::uintptr_t>(caller);
        const auto module = module_at(caller);
        if (const auto log = log_for(symbol); log.is_on())
            log("layer: {} is imported by {}, and passed on to {}", symbol, path_at(caller), path_at(target));
        if (target) {
            auto* const binding = targets.has_first.exchange(true) ? new Binding{} : &targets.first;
            *binding = {module ? module->begin() : address, module ? module->end() : address + 1, target,
                        targets.linked.load()};
            while (!targets.linked.compare_exchange_weak(binding->earlier, binding)) {
            }
        }
    } catch (...) {  // With no memory, the target is looked up again next time.
    }
    errno = saved_errno;
    return target;
}

bool is_hooked_symbol(std::string_view symbol) { return hook_for_symbol(symbol) != nullptr; }

void* hooked_symbol(std::string_view symbol, void* function) {
    const auto* hook = hook_for_symbol(symbol);
    const auto module = module_at(function);
    // A wrapper of the same name in some other library will itself come to the real function through us.
    constexpr std::array<std::string_view, 4> prefixes{"libcuda.so", "libcudart", "libcupti", "libnvrtc"};
    if (!hook || !module || !module->name().starts_with(prefixes.at(static_cast<std::size_t>(hook->library)))) {
        if (const auto log = log_for(symbol); log.is_on())
            log("layer: none for the {} that dlsym found in {}, which is not NVIDIA's library", symbol,
                path_at(function));
        return function;
    }
    return claim_entry(*hook, function, "dlsym");
}

void* hooked_procedure(std::string_view name, int version, Flavour flavour, void* function) {
    const auto* hook = hook_for_procedure(name, version, flavour);
    const auto module = hook ? module_at(function) : std::nullopt;
    if (!module || !is_driver(*module)) return function;
    // A later version of the interface may have given the function another signature.
    if (version > newest_known_version && module->symbol(hook->symbol) != function)
        return entry_for_newer_call(hook->name, function);
    return claim_entry(*hook, function, "cuGetProcAddress");
}

void forget_unloaded_targets() {
    for (auto* targets : all_targets()) {
        // Another thread may be reading the bindings, so they are left behind, not freed.
        const auto stale = [](const Binding* binding) {
            const auto caller = module_at(binding->begin);
            return !module_at(binding->target) || !caller || caller->end() != binding->end;
        };
        for (const auto* binding = targets->linked.load(); binding; binding = binding->earlier) {
            if (stale(binding)) targets->linked.store(nullptr);
        }
        for (auto& target : targets->handed_out) {
            if (auto* function = target.load(); function && !module_at(function)) target.store(nullptr);
        }
    }
    if (the_analyser.load()) update([](State& state) { state.libraries_unloaded(); });
}

}  // namespace launchcheck
