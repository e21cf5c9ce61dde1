#include "intercept/cupti_hooks.h"

#include <cuda_runtime_api.h>
#include <cupti_callbacks.h>
#include <cupti_runtime_cbid.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "callsite/ownership.h"
#include "intercept/runtime_hooks.h"
#include "model/text.h"
#include "process/nvidia_libraries.h"

namespace launchcheck {
namespace {

// The newest that is not newer than the driver.
std::optional<LoadedModule> load_cupti(const std::string& path, int driver_major_version) {
    std::vector<std::string> names;
    for (int major = driver_major_version; major >= 12; --major) names.push_back(format("libcupti.so.{}", major));
    names.emplace_back("libcupti.so.11.8");
    return load_nvidia_library("libcupti", names, path);
}

// How CUPTI passes the arguments of cudaLaunchKernel and its kin, and of cudaLaunchKernelExC.
struct PlainArguments {
    const void* stub;
    dim3 grid;
    dim3 block;
    void** arguments;
    std::size_t shared;
    cudaStream_t stream;
};

struct ConfigArguments {
    const cudaLaunchConfig_t* config;
    const void* stub;
};

enum class Form : std::uint8_t { plain, cooperative, config };

constexpr auto callbacks = std::to_array<std::pair<CUpti_CallbackId, Form>>({
    {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, Form::plain},
    {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000, Form::plain},
    {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchCooperativeKernel_v9000, Form::cooperative},
    {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchCooperativeKernel_ptsz_v9000, Form::cooperative},
    {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060, Form::config},
    {CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_ptsz_v11060, Form::config},
});

// Calls that a program may let fail, which leaves an error behind.
constexpr auto error_sources = std::to_array<CUpti_CallbackId>({
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDeviceProperties_v3020,
    440 /* Its _v2, which only CUDA 12 names. */,
    468 /* cudaGetDriverEntryPointByVersion, since 12.5. */,
    CUPTI_RUNTIME_TRACE_CBID_cudaDeviceGetAttribute_v5000,
    CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaSetDeviceFlags_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSetLimit_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaDeviceEnablePeerAccess_v4000,
    CUPTI_RUNTIME_TRACE_CBID_cudaDeviceCanAccessPeer_v4000,
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDriverEntryPoint_v11030,
    CUPTI_RUNTIME_TRACE_CBID_cudaFuncSetAttribute_v9000,
    CUPTI_RUNTIME_TRACE_CBID_cudaFuncGetAttributes_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaGetSymbolAddress_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaPointerGetAttributes_v4000,
    CUPTI_RUNTIME_TRACE_CBID_cudaHostRegister_v4000,
    CUPTI_RUNTIME_TRACE_CBID_cudaHostUnregister_v4000,
    CUPTI_RUNTIME_TRACE_CBID_cudaHostGetDevicePointer_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaFreeHost_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaEventElapsedTime_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMalloc_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMallocManaged_v6000,
    CUPTI_RUNTIME_TRACE_CBID_cudaFree_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMemset_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy2D_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyToSymbol_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyFromSymbol_v3020,
});

// These calls come with most launches, so CUPTI tells of them only once an error has been left.
constexpr CUpti_CallbackId takes_error = CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020;
constexpr CUpti_CallbackId peeks_at_error = CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020;

enum class Layer : std::uint8_t { untried, tried, open, yielded };

constinit std::atomic<Layer> layer;
CUpti_SubscriberHandle subscriber;  // These three are set before the layer is open.
decltype(cuptiEnableCallback)* enable;
decltype(cuptiUnsubscribe)* unsubscribe;

// The driver's failures on this thread when the runtime's call began.
constinit thread_local std::uint32_t failures_before = 0;

// The Sanitizer API rules out CUPTI, but has the same callbacks.
int enable_callback(CUpti_CallbackId id) {
    const auto& patcher = the_analyser.load()->state().patcher;
    return patcher.is_open() ? patcher.enable_runtime_call(id) : enable(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id);
}

void on_return(CUpti_CallbackId id, const CUpti_CallbackData& data, bool is_launch) {
    const auto result = *static_cast<const cudaError_t*>(data.functionReturnValue);
    if (id == takes_error || id == peeks_at_error) return hook::last_error_read(result, id == takes_error);
    const std::string_view name = data.functionName ? data.functionName : "";
    if (is_launch) hook::launch_returned(this_thread.scope.stub, result);
    if (!is_launch)
        hook::call_returned(name, result,
                            name.starts_with("cudaMemcpy") && failures_before == this_thread.driver_failures);
    if (result == cudaSuccess) return;
    for (const auto reader : {takes_error, peeks_at_error}) enable_callback(reader);
}

// Only the data's first four members are read, which both interfaces have. For a pointer that is no kernel, reading
// symbolName can crash.
void on_runtime_call(CUpti_CallbackId id, const void* information) {
    const auto& data = *static_cast<const CUpti_CallbackData*>(information);
    const auto* row = std::ranges::find(callbacks, id, &std::pair<CUpti_CallbackId, Form>::first);
    const bool is_launch = row != callbacks.end();
    if (data.callbackSite == CUPTI_API_EXIT) on_return(id, data, is_launch);
    if (!is_launch) {
        failures_before = this_thread.driver_failures;
        return;
    }
    const auto see = [&](const void* stub, std::size_t shared, const auto& describe) {
        if (data.callbackSite == CUPTI_API_ENTER) return open_scope(stub, shared);
        close_scope(*static_cast<const cudaError_t*>(data.functionReturnValue), describe);
    };
    if (row->second == Form::config) {
        const auto& call = *static_cast<const ConfigArguments*>(data.functionParams);
        return see(call.stub, call.config ? call.config->dynamicSmemBytes : 0, [&] { return described(call.config); });
    }
    const auto& call = *static_cast<const PlainArguments*>(data.functionParams);
    see(call.stub, call.shared,
        [&] { return described(call.grid, call.block, call.shared, row->second == Form::cooperative, call.stream); });
}

void note_shut(std::string_view reason) {
    verbose_log()("layer: CUPTI is shut, since {}", reason);
    emit(event::Unwatched{format("a static runtime older than 13 refuses a bad grid or block unseen, since {}", reason),
                          false});
}

void enable_callbacks() {
    for (const auto& [id, form] : callbacks) {
        if (const int result = enable_callback(id); result != CUPTI_SUCCESS)
            note_shut(format("CUPTI refused a callback with its error {}", result));
    }
    for (const auto id : error_sources) enable_callback(id);
}

void open_layer(const Analyser& current) {
    if (auto& patcher = current.state().patcher; patcher.is_open()) {
        patcher.listen_to_runtime(on_runtime_call);
        enable_callbacks();
        return verbose_log()("layer: the Sanitizer API tells of the runtime's calls, in place of CUPTI");
    }
    const auto& path = current.settings().cupti_path;
    const auto driver_version = current.state().gpus.driver()->version.ask<int>().value_or(0);
    const auto cupti = load_cupti(path, driver_version / 1000);
    if (!cupti) {
        return note_shut(path.empty() ? "libcupti was not found; name it with --cupti-path"
                                      : format("libcupti could not be loaded from {}", path));
    }
    auto* const subscribe = reinterpret_cast<decltype(cuptiSubscribe)*>(cupti->symbol("cuptiSubscribe"));
    enable = reinterpret_cast<decltype(enable)>(cupti->symbol("cuptiEnableCallback"));
    unsubscribe = reinterpret_cast<decltype(unsubscribe)>(cupti->symbol("cuptiUnsubscribe"));
    if (!subscribe || !enable || !unsubscribe) return note_shut(format("{} is not CUPTI", cupti->path()));
    const auto call_back = [](void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id, const void* data) {
        on_runtime_call(id, data);
    };
    if (const int result = subscribe(&subscriber, call_back, nullptr); result != CUPTI_SUCCESS) {
        return note_shut(format("CUPTI refused us with its error {}; another tool may be using it", result));
    }
    enable_callbacks();
    layer = Layer::open;
    verbose_log()("layer: CUPTI is open, through {}", cupti->path());
}

bool is_old_static_runtime(const Lookups& lookups, const void* caller) {
    constexpr int passes_launches_on = 13000;
    const auto module = runtime_at(caller, lookups);
    if (!module) return false;
    const bool is_old = lookups.highest_version < passes_launches_on;
    const bool is_nvidias = is_nvidia_library(module->name());
    verbose_log()("runtime: one for CUDA {} in {}, which {}", lookups.highest_version / 1000, module->path(),
                  !is_old      ? "passes each launch on to the driver, and needs no CUPTI"
                  : is_nvidias ? "is NVIDIA's own library, and needs no CUPTI"
                               : "refuses some launches by itself, and needs CUPTI");
    return is_old && !is_nvidias;
}

constexpr std::string_view program_has_cupti = "the program uses CUPTI itself";

}  // namespace

void note_lookup(const void* caller, int version) {
    auto& lookups = this_thread.lookups;
    const auto address = reinterpret_cast<std::uintptr_t>(caller);
    if (address < lookups.begin || address >= lookups.end) {
        const auto module = module_at(caller);
        lookups = module ? Lookups{module->begin(), module->end()} : Lookups{};
    }
    ++lookups.count;
    lookups.highest_version = std::max(lookups.highest_version, version);
}

std::optional<LoadedModule> runtime_at(const void* caller, const Lookups& lookups) {
    constexpr int lookups_of_a_runtime = 200;
    auto module = lookups.count < lookups_of_a_runtime ? std::nullopt : module_at(caller);
    // NVIDIA's Python bindings for the driver look up as many, and work with an older one.
    if (!module || module->begin() != lookups.begin || matches(module->name(), "*driver.cpython-*"))
        return std::nullopt;
    return module;
}

void consider_opening_cupti(const Analyser& current, const void* caller_of_init) {
    const bool needed = is_old_static_runtime(std::exchange(this_thread.lookups, {}), caller_of_init);
    const auto use = current.settings().cupti;
    if (needed && use == CuptiUse::off) note_shut("--cupti is off");
    if (use == CuptiUse::off || (use == CuptiUse::automatic && !needed)) return;
    auto state = Layer::untried;
    if (layer.compare_exchange_strong(state, Layer::tried)) open_layer(current);
    if (state == Layer::yielded && needed) note_shut(program_has_cupti);
}

void yield_cupti(Analyser& current) {
    if (current.state().patcher.is_open()) {
        return current.journal().add_blind_spot(
            "the program's profiler sees no kernels, since --gpu-checks=all rules out CUPTI");
    }
    if (layer.exchange(Layer::yielded) != Layer::open) return;
    unsubscribe(subscriber);
    note_shut(program_has_cupti);
}

}  // namespace launchcheck
