#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "binary/image.h"
#include "intercept/call.h"
#include "limits/images.h"
#include "process/modules.h"

namespace launchcheck::hook {

// The driver layer for the calls that load kernels, hand them out and change their limits.

inline void load_failed(std::string_view name, CUresult result, event::ImageSource source, const char* symbol,
                        bool is_wanted) {
    if (is_image_error({result})) {
        emit(event::LoadFailed{source, symbol ? symbol : "", {result}, is_wanted, this_thread.scope.depth > 0});
    } else {
        emit(failure_of({name, nullptr, result == CUDA_ERROR_INVALID_IMAGE}, result));
    }
}

inline event::ImageSource source_of(const void* image) { return {.bytes = image}; }
inline event::ImageSource source_of(const char* file) { return {.path = file}; }

// The source is an image, or as `char` the name of a file that holds one.
template <class Owner, class Source, class... Options>
CUresult load(DriverCall<Owner*, const Source*, Options...> call, Owner* owner, const Source* source,
              Options... options) {
    constexpr bool is_module = std::is_same_v<Owner, CUmodule>;
    const auto result = blocking_call([&] { return call(owner, source, options...); });
    if (result == CUDA_SUCCESS) {
        emit(event::ImageLoaded{*owner, source_of(source), is_module});
    } else {
        load_failed(call.name, result, source_of(source), nullptr, is_module);
    }
    return result;
}

template <class Source>
inline constexpr auto load_library =
    load<CUlibrary, Source, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned>;

// Forgotten first: once it is unloaded, another thread may be handed the same addresses.
template <class Owner>
CUresult unload(DriverCall<Owner> call, Owner owner) {
    emit(event::ImageUnloading{owner});
    return call(owner);
}

// A library's code is loaded for a GPU only when something of it is asked for.
template <class OnSuccess>
CUresult fetched(std::string_view name, CUresult result, const void* owner, const char* symbol,
                 const OnSuccess& on_success) {
    if (result == CUDA_SUCCESS) {
        update(on_success);
    } else if (result != CUDA_ERROR_NOT_FOUND) {
        load_failed(name, result, {.handle = owner}, symbol, symbol != nullptr);
    }
    return result;
}

template <class Handle, class Owner>
CUresult get_by_name(DriverCall<Handle*, Owner, const char*> call, Handle* handle, Owner owner, const char* name) {
    constexpr auto kind = std::is_same_v<Handle, CUkernel> ? HandleKind::kernel : HandleKind::function;
    return fetched(call.name, blocking_call([&] { return call(handle, owner, name); }), owner, name, [&](State& state) {
        ++this_thread.scope.fetches;
        this_thread.scope.fetched = *handle;
        state.kernels.handed_out(*handle, kind, owner, name);
    });
}

inline CUresult get_library_module(DriverCall<CUmodule*, CUlibrary> call, CUmodule* module, CUlibrary library) {
    return fetched(
        call.name, blocking_call([&] { return call(module, library); }), library, nullptr,
        [&](State& state) { state.kernels.module_of_library(*module, library, state.note_current_context()); });
}

inline CUresult get_kernel_function(DriverCall<CUfunction*, CUkernel> call, CUfunction* function, CUkernel kernel) {
    return fetched(call.name, blocking_call([&] { return call(function, kernel); }), kernel, nullptr,
                   [&](State& state) {
                       // cuBLAS asks again before each launch.
                       if (!state.kernels.are_one(*function, kernel))
                           state.kernels.function_of_kernel(*function, kernel, state.note_current_context());
                   });
}

inline CUresult enumerate_kernels(DriverCall<CUkernel*, unsigned, CUlibrary> call, CUkernel* kernels, unsigned count,
                                  CUlibrary library) {
    return fetched(call.name, call(kernels, count, library), library, nullptr, [&](State& state) {
        for (const auto* kernel : std::span{kernels, count}) state.kernels.reissued(kernel);
    });
}

template <class PassOn>
CUresult set_attribute(const State::AttributeCall& setting, PassOn pass_on) {
    auto* const current = analyser();
    const bool is_repeat = current && current->state().has_attribute(setting);
    std::optional<int> previous = setting.value;
    if (!is_repeat) update([&](State& state) { previous = state.attribute_before(setting); });
    const auto result = pass_on();
    if (!is_repeat || result != CUDA_SUCCESS)
        update([&](State& state) { state.attribute_set(setting, previous, result); });
    return result;
}

inline CUresult set_function_attribute(DriverCall<CUfunction, CUfunction_attribute, int> call, CUfunction function,
                                       CUfunction_attribute attribute, int value) {
    return set_attribute({function, attribute, value}, [&] { return call(function, attribute, value); });
}

inline CUresult set_kernel_attribute(DriverCall<CUfunction_attribute, int, CUkernel, CUdevice> call,
                                     CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
    return set_attribute({kernel, attribute, value, device}, [&] { return call(attribute, value, kernel, device); });
}

// The layer for code that is compiled at run time.

// NVRTC keeps the PTX by way of which it made the machine code.
inline int get_cubin(Call<int, void*, char*> call, void* program, char* cubin) {
    const auto result = call(program, cubin);
    if (result != 0) return result;
    guarded([&](Analyser& current) {
        const auto nvrtc = module_at(reinterpret_cast<const void*>(call.next)).value();
        const auto size_from = [&](std::string_view name) {
            auto* const ask = reinterpret_cast<int (*)(void*, std::size_t*)>(nvrtc.symbol(name));
            std::size_t size = 0;
            return ask && ask(program, &size) == 0 ? size : 0;
        };
        auto* const get_ptx = reinterpret_cast<int (*)(void*, char*)>(nvrtc.symbol("nvrtcGetPTX"));
        if (!current.settings().needs_code() || !get_ptx) return;
        std::string ptx(size_from("nvrtcGetPTXSize"), '\0');
        const std::string_view code{cubin, size_from("nvrtcGetCUBINSize")};
        if (!ptx.empty() && !code.empty() && get_ptx(program, ptx.data()) == 0)
            current.state().compilations.add(code, ptx.c_str());
    });
    return result;
}

inline CUresult add_to_link(
    DriverCall<CUlinkState, CUjitInputType, void*, std::size_t, const char*, unsigned, CUjit_option*, void**> call,
    CUlinkState link, CUjitInputType type, void* data, std::size_t size, const char* name, unsigned count,
    CUjit_option* options, void** values) {
    const auto result = call(link, type, data, size, name, count, options, values);
    const auto* text = static_cast<const char*>(data);
    if (result == CUDA_SUCCESS && type == CU_JIT_INPUT_PTX)
        update([&](State& state) { state.compilations.add_to_link(link, {text, strnlen(text, size)}); });
    return result;
}

inline CUresult complete_link(DriverCall<CUlinkState, void**, std::size_t*> call, CUlinkState link, void** cubin,
                              std::size_t* size) {
    const auto result = call(link, cubin, size);
    if (result == CUDA_SUCCESS && cubin)
        update([&](State& state) { state.compilations.end_link(link, accepted_image(*cubin)); });
    return result;
}

inline CUresult destroy_link(DriverCall<CUlinkState> call, CUlinkState link) {
    update([&](State& state) { state.compilations.end_link(link, {}); });
    return call(link);
}

}  // namespace launchcheck::hook
