// The door for code that is compiled at run time.

#pragma once

#include <cstring>
#include <string>

#include "binary/image.h"
#include "intercept/call.h"
#include "process/modules.h"

namespace launchcheck::hook {

// NVRTC keeps the PTX by way of which it made the machine code.
inline int get_cubin(Call<int, void*, char*> call, void* program, char* cubin) {
    const auto result = call(program, cubin);
    if (result != 0) return result;
    guarded([&](Watch& watching) {
        const auto nvrtc = module_at(reinterpret_cast<const void*>(call.next)).value();
        const auto size_from = [&](std::string_view name) {
            auto* const ask = reinterpret_cast<int (*)(void*, std::size_t*)>(nvrtc.symbol(name));
            std::size_t size = 0;
            return ask && ask(program, &size) == 0 ? size : 0;
        };
        auto* const get_ptx = reinterpret_cast<int (*)(void*, char*)>(nvrtc.symbol("nvrtcGetPTX"));
        if (!watching.settings().needs_code() || !get_ptx) return;
        std::string ptx(size_from("nvrtcGetPTXSize"), '\0');
        event::CodeCompiled compiled{{cubin, size_from("nvrtcGetCUBINSize")}};
        if (ptx.empty() || compiled.cubin.empty() || get_ptx(program, ptx.data()) != 0) return;
        compiled.ptx = ptx.c_str();
        watching.see(compiled);
    });
    return result;
}

inline CUresult add_to_link(
    DriverCall<CUlinkState, CUjitInputType, void*, std::size_t, const char*, unsigned, CUjit_option*, void**> call,
    CUlinkState link, CUjitInputType type, void* data, std::size_t size, const char* name, unsigned count,
    CUjit_option* options, void** values) {
    const auto result = call(link, type, data, size, name, count, options, values);
    const auto* text = static_cast<const char*>(data);
    if (result == CUDA_SUCCESS && type == CU_JIT_INPUT_PTX) emit(event::PtxLinking{link, {text, strnlen(text, size)}});
    return result;
}

inline CUresult complete_link(DriverCall<CUlinkState, void**, std::size_t*> call, CUlinkState link, void** cubin,
                              std::size_t* size) {
    const auto result = call(link, cubin, size);
    if (result == CUDA_SUCCESS && cubin) emit(event::LinkEnding{link, accepted_image(*cubin)});
    return result;
}

inline CUresult destroy_link(DriverCall<CUlinkState> call, CUlinkState link) {
    emit(event::LinkEnding{link});
    return call(link);
}

}  // namespace launchcheck::hook
