#pragma once

// The driver door for the calls that load kernels, hand them out and change their limits.

#include <type_traits>

#include "intercept/call.h"
#include "rules/images.h"
#include "watch/opt_ins.h"

namespace launchcheck::hook {

// The code is there but does not load for this GPU. `image` finds it. `is_wanted` is false for a call that a runtime
// may be making only because it loads everything.
template <class Image>
void load_failed(std::string_view name, CUresult result, const char* symbol, bool is_wanted, const Image& image) {
    if (!is_image_error({result})) return report_result({name, nullptr, result == CUDA_ERROR_INVALID_IMAGE}, result);
    guarded([&](Watch& watching) {
        const LoadWatch::Failure failure{image(watching.inventory()), symbol, {result}};
        const bool can_wait = this_thread.scope.depth > 0 || (!is_wanted && watching.loads().is_eager());
        can_wait ? watching.loads().keep_quiet(failure) : watching.loads().report(failure);
    });
}

// The source is an image, or as `char` the name of a file that holds one.
template <class Owner, class Source, class... Options>
CUresult load(DriverCall<Owner*, const Source*, Options...> call, Owner* owner, const Source* source,
              Options... options) {
    constexpr bool is_module = std::is_same_v<Owner, CUmodule>;
    const auto keep = [&](Inventory& inventory) {
        if constexpr (std::is_same_v<Source, char>) {
            return inventory.images().keep_file(source);
        } else {
            return inventory.images().keep(source);
        }
    };
    const auto result = call(owner, source, options...);
    if (result != CUDA_SUCCESS) {
        load_failed(call.name, result, "", is_module, keep);
        return result;
    }
    guarded([&](Watch& watching) {
        auto& inventory = watching.inventory();
        const auto site =
            is_module ? LoadSite{inventory.note_current_context(), watching.reporter().tracer().here()} : LoadSite{};
        inventory.registry().loaded(*owner, keep(inventory), site);
    });
    return result;
}

template <class Source>
inline constexpr auto load_library =
    load<CUlibrary, Source, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned>;

// Forgotten first: once it is unloaded, another thread may be handed the same addresses.
template <class Owner>
CUresult unload(DriverCall<Owner> call, Owner owner) {
    guarded(
        [&](Watch& watching) { watching.inventory().registry().unloaded(owner, watching.reporter().tracer().here()); });
    return call(owner);
}

// A library's code is loaded for a GPU only when something of it is asked for.
template <class Work>
CUresult fetched(std::string_view name, CUresult result, const void* owner, const char* symbol, const Work& work) {
    if (result == CUDA_SUCCESS) {
        guarded([&](Watch& watching) { work(watching.inventory()); });
    } else if (result != CUDA_ERROR_NOT_FOUND) {
        load_failed(name, result, symbol ? symbol : "", symbol != nullptr,
                    [&](Inventory& inventory) { return inventory.registry().image_of(owner); });
    }
    return result;
}

template <class Handle, class Owner>
CUresult get_by_name(DriverCall<Handle*, Owner, const char*> call, Handle* handle, Owner owner, const char* name) {
    return fetched(call.name, call(handle, owner, name), owner, name, [&](Inventory& inventory) {
        const auto kind = std::is_same_v<Handle, CUkernel> ? HandleKind::kernel : HandleKind::function;
        inventory.registry().handed_out(*handle, kind, owner, name);
        ++this_thread.scope.fetches;
        this_thread.scope.fetched = *handle;
    });
}

inline CUresult get_library_module(DriverCall<CUmodule*, CUlibrary> call, CUmodule* module, CUlibrary library) {
    return fetched(call.name, call(module, library), library, nullptr, [&](Inventory& inventory) {
        inventory.registry().module_of_library(*module, library, inventory.note_current_context());
    });
}

inline CUresult get_kernel_function(DriverCall<CUfunction*, CUkernel> call, CUfunction* function, CUkernel kernel) {
    return fetched(call.name, call(function, kernel), kernel, nullptr, [&](Inventory& inventory) {
        inventory.registry().function_of_kernel(*function, kernel, inventory.note_current_context());
    });
}

inline CUresult enumerate_kernels(DriverCall<CUkernel*, unsigned, CUlibrary> call, CUkernel* kernels, unsigned count,
                                  CUlibrary library) {
    return fetched(call.name, call(kernels, count, library), library, nullptr, [&](Inventory& inventory) {
        for (unsigned i = 0; i < count; ++i) inventory.registry().reissued(kernels[i]);
    });
}

template <class PassOn>
CUresult set_attribute(const AttributeCall& call, PassOn pass_on) {
    std::optional<int> previous;
    guarded([&](Watch& watching) { previous = attribute_before(watching.inventory(), call); });
    const auto result = pass_on();
    guarded([&](Watch& watching) { attribute_set(watching.inventory(), call, previous, result); });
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

}  // namespace launchcheck::hook
