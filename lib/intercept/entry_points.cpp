// Turns each row of hooks.def into the functions that a program calls.

#include <algorithm>

#include "intercept/bindings.h"
#include "intercept/context_hooks.h"
#include "intercept/cupti_hooks.h"
#include "intercept/graph_hooks.h"
#include "intercept/host_faults.h"
#include "intercept/launch_hooks.h"
#include "intercept/load_hooks.h"
#include "intercept/loader.h"
#include "intercept/memory_hooks.h"
#include "intercept/runtime_hooks.h"
#include "intercept/tensor_map_hooks.h"
#include "process/processor.h"

namespace launchcheck {
namespace hook {

template <class... Status>
CUresult get_proc_address(DriverCall<const char*, void**, int, cuuint64_t, Status...> call, const char* name,
                          void** function, int version, cuuint64_t flags, Status... status) {
    const auto result = call(name, function, version, flags, status...);
    guarded([&](Analyser&) {
        note_lookup(call.caller, version);
        // A runtime gives up here, and never calls cuInit.
        if (result == CUDA_ERROR_STUB_LIBRARY) emit(event::StartFailed{{call.name, {result}}});
        if (result != CUDA_SUCCESS || !*function) return;
        const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
        *function = hooked_procedure(name, version, per_thread ? Flavour::per_thread : Flavour::legacy, *function);
    });
    return result;
}

}  // namespace hook

namespace {

// A framework calls these for each operation, and in between its own code takes all of the TLB. Each page of our code
// then costs 0.1%, so their entries lie beside the rest of the fast path. The fewer there are, the closer they lie.
constexpr bool is_hot_entry(std::string_view symbol, std::string_view version) {
    constexpr auto of_driver = std::to_array<std::string_view>(
        {"cuLaunchKernel", "cuLaunchKernelEx", "cuCtxGetCurrent", "cuCtxGetDevice", "cuCtxGetDevice_v2"});
    constexpr auto of_runtime = std::to_array<std::string_view>(
        {"cudaLaunchKernel", "__cudaLaunchKernel", "cudaLaunchKernelExC", "cudaGetLastError"});
    return std::ranges::count(of_driver, symbol) != 0 ||
           (std::ranges::count(of_runtime, symbol) != 0 && (version.ends_with(".12") || version.ends_with(".13")));
}

// `Row` makes a separate set of functions for each row, and gives its symbol, version and flavour.
template <class Row, auto Handler, class = decltype(Handler)>
struct Entries;

template <class Row, auto Handler, class Result, class... Arguments>
struct Entries<Row, Handler, Result (*)(Call<Result, Arguments...>, Arguments...)> {
    static inline constinit Targets targets{};

    [[gnu::always_inline]] static Result handle(void* target, const void* caller, Arguments... arguments) {
        // Only a weak import comes here with no library behind it.
        if (!target) [[unlikely]]
            return static_cast<Result>(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
        return Handler({reinterpret_cast<Result (*)(Arguments...)>(target), caller, Row::flavour == Flavour::per_thread,
                        Row::name},
                       arguments...);
    }

    static Result linked(Arguments... arguments) {
        const void* caller = __builtin_return_address(0);
        return handle(linked_target(targets, Row::symbol, Row::version, caller), caller, arguments...);
    }

    template <std::size_t Index>
    static Result handed_out(Arguments... arguments) {
        return handle(targets.handed_out[Index], __builtin_return_address(0), arguments...);
    }

    [[gnu::hot]] static Result hot_linked(Arguments... arguments) {
        const void* caller = __builtin_return_address(0);
        return handle(linked_target(targets, Row::symbol, Row::version, caller), caller, arguments...);
    }

    [[gnu::hot]] static Result hot_handed_out(Arguments... arguments) {
        return handle(targets.handed_out[0], __builtin_return_address(0), arguments...);
    }

    static constexpr bool is_hot = is_hot_entry(Row::symbol, Row::version);
    static constexpr auto exported = is_hot ? &hot_linked : &linked;

    static std::array<void*, handed_out_entries> handed_out_functions() {
        return {reinterpret_cast<void*>(is_hot ? &hot_handed_out : &handed_out<0>),
                reinterpret_cast<void*>(&handed_out<1>)};
    }
};

}  // namespace

using hook::default_stream, hook::Kind, hook::none, hook::Task, hook::Way, hook::Word;

// cuda.h defines many of these names as macros for their newest version, so a name is only ever pasted or quoted.
#define ENTRIES(id, name_text, symbol_text, version_text, export_version, stream_flavour, ...)                    \
    namespace {                                                                                                   \
    struct Row_##id {                                                                                             \
        static constexpr std::string_view name = name_text;                                                       \
        static constexpr std::string_view symbol = symbol_text;                                                   \
        static constexpr std::string_view version = version_text;                                                 \
        static constexpr Flavour flavour = Flavour::stream_flavour;                                               \
    };                                                                                                            \
    using Entries_##id = Entries<Row_##id, hook::__VA_ARGS__>;                                                    \
    }                                                                                                             \
    [[gnu::used]] static void export_##id() {                                                                     \
        LAUNCHCHECK_EXPORT_ALIAS("launchcheck_export_" #id, symbol_text, export_version, Entries_##id::exported); \
    }

#define DRIVER(name, suffix, since, flavour, ...) \
    ENTRIES(of_##name##suffix, #name, #name #suffix, "", "LAUNCHCHECK", flavour, __VA_ARGS__)
#define VERSIONED(symbol, library, oldest, ...)                                                      \
    ENTRIES(of_##symbol, #symbol, #symbol, "", "LAUNCHCHECK", legacy, __VA_ARGS__)                   \
    ENTRIES(of_##symbol##_11, #symbol, #symbol, library oldest, library oldest, legacy, __VA_ARGS__) \
    ENTRIES(of_##symbol##_12, #symbol, #symbol, library "12", library "12", legacy, __VA_ARGS__)     \
    ENTRIES(of_##symbol##_13, #symbol, #symbol, library "13", library "13", legacy, __VA_ARGS__)
#define RUNTIME(symbol, ...) VERSIONED(symbol, "libcudart.so.", "11.0", __VA_ARGS__)
#define CUPTI(symbol, ...) VERSIONED(symbol, "libcupti.so.", "11.8", __VA_ARGS__)
#define NVRTC(symbol, ...) VERSIONED(symbol, "libnvrtc.so.", "11.2", __VA_ARGS__)
#include "intercept/hooks.def"
#undef DRIVER
#undef RUNTIME
#undef CUPTI
#undef NVRTC

std::span<const Hook> named_hooks() {
#define HOOK(library, id, name, since) \
    Hook{Library::library,             \
         Row_##id::symbol,             \
         name,                         \
         since,                        \
         Row_##id::flavour,            \
         &Entries_##id::targets,       \
         Entries_##id::handed_out_functions},
#define DRIVER(name, suffix, since, ...) HOOK(driver, of_##name##suffix, #name, since)
#define RUNTIME(symbol, ...) HOOK(runtime, of_##symbol, "", 0)
#define CUPTI(symbol, ...) HOOK(cupti, of_##symbol, "", 0)
#define NVRTC(symbol, ...) HOOK(nvrtc, of_##symbol, "", 0)
    static constexpr auto hooks = std::to_array<Hook>({
#include "intercept/hooks.def"
    });
#undef DRIVER
#undef RUNTIME
#undef CUPTI
#undef NVRTC
    return hooks;
}

std::span<Targets* const> all_targets() {
#define DRIVER(name, suffix, ...) &Entries_of_##name##suffix::targets,
#define RUNTIME(symbol, ...)                                                                               \
    &Entries_of_##symbol::targets, &Entries_of_##symbol##_11::targets, &Entries_of_##symbol##_12::targets, \
        &Entries_of_##symbol##_13::targets,
#define CUPTI RUNTIME
#define NVRTC RUNTIME
    static constexpr auto targets = std::to_array<Targets*>({
#include "intercept/hooks.def"
    });
    return targets;
}

extern "C" [[gnu::used]] constinit auto* const launchcheck_linked_dlclose = &launchcheck_dlclose;

// glibc 2.34 moved these two into libc, under a new version. NVIDIA's Python bindings import them with none.
#define LOADER_EXPORTS(id, version)                                                              \
    LAUNCHCHECK_EXPORT("launchcheck_export_dlsym_" id, "dlsym", version, LAUNCHCHECK_DLSYM_BODY) \
    LAUNCHCHECK_EXPORT("launchcheck_export_dlclose_" id, "dlclose", version,                     \
                       LAUNCHCHECK_JUMP_THROUGH("launchcheck_linked_dlclose"))
LOADER_EXPORTS("unversioned", "LAUNCHCHECK")
LOADER_EXPORTS("old", LAUNCHCHECK_FIRST_GLIBC)
LOADER_EXPORTS("new", "GLIBC_2.34")

#define LIBC_EXPORT(symbol, function)                                                       \
    extern "C" [[gnu::used]] constinit auto* const launchcheck_linked_##symbol = &function; \
    LAUNCHCHECK_EXPORT("launchcheck_export_" #symbol, #symbol, LAUNCHCHECK_FIRST_GLIBC,     \
                       LAUNCHCHECK_JUMP_THROUGH("launchcheck_linked_" #symbol))

LIBC_EXPORT(sigaction, hiding_sigaction)
LIBC_EXPORT(signal, hiding_signal)
LIBC_EXPORT(_exit, exit_at_once)
LIBC_EXPORT(_Exit, exit_at_once)
LIBC_EXPORT(__sysv_signal, hiding_sysv_signal)  // What `signal` is in strict C.

}  // namespace launchcheck
