#pragma once

// The driver door for the calls that load kernels, hand them out and change their limits.

#include <type_traits>

#include "intercept/call.h"
#include "watch/opt_ins.h"

namespace launchcheck::hook {

template <class Work>
CUresult on_success(CUresult result, const Work& work) {
    if (result == CUDA_SUCCESS) guarded([&](Watch& watching) { work(watching.inventory()); });
    return result;
}

// The source is an image, or as `char` the name of a file that holds one.
template <class Owner, class Source, class... Options>
CUresult load(DriverCall<Owner*, const Source*, Options...> call, Owner* owner, const Source* source,
              Options... options) {
    return on_success(call(owner, source, options...), [&](Inventory& inventory) {
        if constexpr (std::is_same_v<Source, char>) {
            inventory.registry().loaded(*owner, inventory.images().keep_file(source));
        } else {
            inventory.registry().loaded(*owner, inventory.images().keep(source));
        }
    });
}

template <class Source>
inline constexpr auto load_library =
    load<CUlibrary, Source, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned>;

// Forgotten first: once it is unloaded, another thread may be handed the same addresses.
template <class Owner>
CUresult unload(DriverCall<Owner> call, Owner owner) {
    guarded([&](Watch& watching) { watching.inventory().registry().unloaded(owner); });
    return call(owner);
}

template <class Handle, class Owner>
CUresult get_by_name(DriverCall<Handle*, Owner, const char*> call, Handle* handle, Owner owner, const char* name) {
    return on_success(call(handle, owner, name), [&](Inventory& inventory) {
        const auto kind = std::is_same_v<Handle, CUkernel> ? HandleKind::kernel : HandleKind::function;
        inventory.registry().handed_out(*handle, kind, owner, name);
        ++this_thread.scope.fetches;
        this_thread.scope.fetched = *handle;
    });
}

inline CUresult get_library_module(DriverCall<CUmodule*, CUlibrary> call, CUmodule* module, CUlibrary library) {
    return on_success(call(module, library),
                      [&](Inventory& inventory) { inventory.registry().module_of_library(*module, library); });
}

inline CUresult get_kernel_function(DriverCall<CUfunction*, CUkernel> call, CUfunction* function, CUkernel kernel) {
    return on_success(call(function, kernel),
                      [&](Inventory& inventory) { inventory.registry().function_of_kernel(*function, kernel); });
}

template <class Context>
CUresult end_context(DriverCall<Context> call, Context context) {
    guarded([](Watch& watching) { watching.inventory().registry().context_ended(); });
    return call(context);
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
