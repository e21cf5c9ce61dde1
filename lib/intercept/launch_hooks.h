#pragma once

// The driver door for launches: the one place where they are counted and judged.

#include "intercept/call.h"

namespace launchcheck::hook {

// `pass_on` makes the real call. `complete` adds to a refused call what only the driver can tell of it.
template <class PassOn, class Complete>
CUresult judged(LaunchCall& call, Counts::Counter Counts::Stripe::*counter, PassOn pass_on, Complete complete) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return pass_on();
    if (auto& scope = this_thread.scope; scope.depth > 0) {
        scope.reached_driver = true;
        if (scope.launch.granted_shared() == call.launch.shared) call.launch.shared = scope.launch.shared;
    }
    if (counter) count(*current, counter);
    const auto prediction = current->predict(call);

    this_thread.in_driver = true;
    const auto result = pass_on();
    this_thread.in_driver = false;

    if (result == CUDA_SUCCESS && prediction.is_good) [[likely]] {
        return result;
    }
    guarded([&](Watch& watching) {
        if (result == CUDA_SUCCESS) return watching.launch_accepted(call);
        if (rules_can_cause({result})) complete(watching, call);
        watching.launch_refused(call, prediction, {result});
    });
    return result;
}

template <class PassOn>
CUresult judged(LaunchCall call, Counts::Counter Counts::Stripe::*counter, PassOn pass_on) {
    return judged(call, counter, pass_on, [](Watch&, LaunchCall&) {});
}

using Size = unsigned;

inline CUresult launch_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**, void**> call,
    CUfunction function, Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared,
    CUstream stream, void** parameters, void** extra) {
    return judged({function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared}, call.resolve(stream)},
                  &Counts::Stripe::launches, [&] {
                      return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream,
                                  parameters, extra);
                  });
}

inline CUresult launch_cooperative_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**> call, CUfunction function,
    Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared, CUstream stream,
    void** parameters) {
    const Launch launch{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, true};
    return judged({function, launch, call.resolve(stream)}, &Counts::Stripe::launches, [&] {
        return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters);
    });
}

inline CUresult launch_kernel_ex(DriverCall<const CUlaunchConfig*, CUfunction, void**, void**> call,
                                 const CUlaunchConfig* config, CUfunction function, void** parameters, void** extra) {
    LaunchCall seen{function};
    if (config) {
        seen = {function, launch_in(*config), call.resolve(config->hStream)};
        for (unsigned i = 0; config->attrs && i < config->numAttrs; ++i) {
            apply_attribute(seen.launch, config->attrs[i].id, config->attrs[i].value);
        }
    }
    return judged(seen, &Counts::Stripe::launches, [&] { return call(config, function, parameters, extra); });
}

template <class... Arguments>
CUresult deprecated_launch(DriverCall<Arguments...> call, Arguments... arguments) {
    guarded([](Watch& watching) {
        watching.journal().add_blind_spot(
            "launches by the deprecated cuLaunch, cuLaunchGrid and cuLaunchCooperativeKernelMultiDevice are not "
            "checked");
    });
    this_thread.scope.reached_driver = true;
    return call(arguments...);
}

}  // namespace launchcheck::hook
