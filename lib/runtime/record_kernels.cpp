// The calls that load kernels, hand them out and change their limits.

#include <utility>

#include "runtime/recording.h"

namespace launchcheck {
namespace {

std::shared_ptr<const Image> image_from(State& state, const event::ImageSource& source) {
    if (source.bytes) return state.images.keep(source.bytes);
    return source.path ? state.images.keep_file(source.path) : state.kernels.image_of(source.handle);
}

}  // namespace

void record(State& state, const event::CodeCompiled& compiled) { state.compilations.add(compiled.cubin, compiled.ptx); }

void record(State& state, const event::PtxLinking& linking) {
    state.compilations.add_to_link(linking.link, linking.ptx);
}

void record(State& state, const event::LinkEnding& ending) { state.compilations.end_link(ending.link, ending.cubin); }

void record(State& state, event::ImageLoaded& loaded) {
    const auto site = loaded.is_module ? LoadSite{record_current_context(state), state.tracer.here()} : LoadSite{};
    loaded.image = image_from(state, loaded.source);
    state.kernels.loaded(loaded.owner, loaded.image, site);
}

void record(State& state, event::LoadFailed& failed) { failed.image = image_from(state, failed.source); }

void record(State& state, const event::ImageUnloading& unloading) {
    state.memory.code_unloaded();
    state.transfers.add_unknown(state.clock.tick());  // The logs no longer tell what its kernels have written.
    state.kernels.unloaded(unloading.owner, state.tracer.here());
}

void record(State& state, const event::KernelFetched& fetched) {
    state.kernels.handed_out(fetched.handle, fetched.kind, fetched.owner, fetched.symbol);
}

void record(State& state, const event::LibraryModuleFetched& fetched) {
    state.kernels.module_of_library(fetched.module, fetched.library, record_current_context(state));
}

// cuBLAS asks again before each launch.
void record(State& state, const event::KernelFunctionFetched& fetched) {
    if (state.kernels.are_one(fetched.function, fetched.kernel)) return;
    state.kernels.function_of_kernel(fetched.function, fetched.kernel, record_current_context(state));
}

void record(State& state, const event::KernelsEnumerated& enumerated) {
    for (const auto* kernel : enumerated.kernels) state.kernels.reissued(kernel);
}

void record(State& state, const event::StubResolved& resolved) {
    state.kernels.stub_resolved(resolved.stub, resolved.handle);
}

void record(State& state, event::AttributeSetting& setting) {
    if (!state.kernels.find(setting.handle)) return;
    const auto driver = state.gpus.driver();
    setting.previous =
        setting.device
            ? driver->kernel_attribute.ask<int>(setting.attribute, as_handle<CUkernel>(setting.handle), *setting.device)
            : driver->function_attribute.ask<int>(setting.attribute, as_handle<CUfunction>(setting.handle));
}

void record(State& state, const event::AttributeSet& set) {
    const auto& call = set.call;
    const bool succeeded = set.result == CUDA_SUCCESS;
    // Libraries opt in again before every launch.
    if (succeeded && call.previous == call.value) return;
    if (succeeded) state.kernels.changed(call.handle);
    if (call.attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return;
    if (!succeeded && set.result != CUDA_ERROR_INVALID_VALUE) return;

    const auto registration = identify(state, call.handle);
    const auto* device = call.device ? state.gpus.device_at(*call.device) : state.gpus.current_device();
    if (!registration || !device) return;
    OptInCall made{call.value, call.previous, set.result, std::this_thread::get_id()};
    if (!succeeded || call.value < call.previous) made.trace = capture_trace();
    registration->kernel->opted_in(*device, std::move(made));
}

}  // namespace launchcheck
