// The ways by which a program comes to a hook, and where the hook then passes the call on to.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace launchcheck {

enum class Library : std::uint8_t { driver, runtime, cupti, nvrtc };
enum class Flavour : std::uint8_t { legacy, per_thread };

// What the imports of one module are bound to.
struct Binding {
    std::uintptr_t begin;
    std::uintptr_t end;
    void* target;
    const Binding* earlier;
};

// A program that asks for a function by name gets an entry of its own for each distinct answer, which passes calls on
// to just that answer. Two can differ: under WSL the driver is a shim in front of another, and a process can hold
// several runtimes.
inline constexpr std::size_t handed_out_entries = 2;

struct alignas(64) Targets {
    std::atomic<const Binding*> linked;
    // Most hooks have one caller. Its binding lies here, which spares each call a cache line.
    Binding first{};
    std::atomic<bool> has_first;
    std::array<std::atomic<void*>, handed_out_entries> handed_out;
};

struct Hook {
    Library library;
    std::string_view symbol;
    std::string_view name;  // For cuGetProcAddress, as are the next two.
    int since;
    Flavour flavour;
    Targets* targets;
    std::array<void*, handed_out_entries> (*entries)();
};

// The hooks with no version, in entry_points.cpp.
std::span<const Hook> named_hooks();
// Every hook's.
std::span<Targets* const> all_targets();

// What the caller's import would be bound to without us, or null.
[[gnu::cold]] void* bind_import(Targets& targets, std::string_view symbol, std::string_view version,
                                const void* caller) noexcept;

[[gnu::always_inline]] inline void* linked_target(Targets& targets, std::string_view symbol, std::string_view version,
                                                  const void* caller) {
    const auto address = reinterpret_cast<std::uintptr_t>(caller);
    for (const auto* binding = targets.linked.load(std::memory_order_acquire); binding; binding = binding->earlier) {
        if (address - binding->begin < binding->end - binding->begin) [[likely]]
            return binding->target;
    }
    return bind_import(targets, symbol, version, caller);
}

// The hook to hand out for what dlsym found, or that itself.
void* hooked_symbol(std::string_view symbol, void* function);

// The same for what cuGetProcAddress found.
void* hooked_procedure(std::string_view name, int version, Flavour flavour, void* function);

bool is_hooked_symbol(std::string_view symbol);

// A library may come back at another address.
void forget_unloaded_targets();

}  // namespace launchcheck
