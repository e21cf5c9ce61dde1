#pragma once

// The driver door for launches: the one place where they are counted and judged.

#include "intercept/call.h"

namespace launchcheck::hook {

// Makes the real call, so that one of our hooks that it meets again only passes it on. It uses no destructor: a
// cancelled thread would unwind through here with another copy of the unwinder than ours.
template <class PassOn>
[[gnu::always_inline]] inline CUresult into_driver(const PassOn& pass_on) {
    this_thread.in_driver = true;
    const auto result = pass_on();
    this_thread.in_driver = false;
    return result;
}

// These are forced inline, and build their LaunchCall in place: copying it costs more than judging it.
//
// `pass_on` makes the real call. `complete` adds to a refused call what only the driver can tell of it.
template <class PassOn, class Complete = decltype([](Watch&, LaunchCall&) {})>
[[gnu::always_inline]] inline CUresult judged(LaunchCall& call, Counts::Counter Counts::Stripe::*counter,
                                              PassOn pass_on, Complete complete = {}) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return pass_on();
    if (auto& scope = this_thread.scope; scope.depth > 0) {
        scope.reached_driver = true;
        if (static_cast<std::uint32_t>(scope.shared) == call.launch.shared) call.launch.shared = scope.shared;
    }
    if (counter) count(*current, counter);
    const auto prediction = current->predict(call);

    const auto result = into_driver(pass_on);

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

using Size = unsigned;

[[gnu::always_inline]] inline CUresult launch_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**, void**> call,
    CUfunction function, Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared,
    CUstream stream, void** parameters, void** extra) {
    LaunchCall seen{function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared}, call.resolve(stream)};
    return judged(seen, &Counts::Stripe::launches, [&] {
        return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, extra);
    });
}

[[gnu::always_inline]] inline CUresult launch_cooperative_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**> call, CUfunction function,
    Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared, CUstream stream,
    void** parameters) {
    LaunchCall seen{
        function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, true}, call.resolve(stream)};
    return judged(seen, &Counts::Stripe::launches, [&] {
        return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters);
    });
}

[[gnu::always_inline]] inline CUresult launch_kernel_ex(
    DriverCall<const CUlaunchConfig*, CUfunction, void**, void**> call, const CUlaunchConfig* config,
    CUfunction function, void** parameters, void** extra) {
    static constexpr CUlaunchConfig none{1, 1, 1, 1, 1, 1};  // Not to blame a shape that was never given.
    const auto& given = config ? *config : none;
    LaunchCall seen{function, launch_in(given), call.resolve(given.hStream)};
    for (unsigned i = 0; given.attrs && i < given.numAttrs; ++i) {
        apply_attribute(seen.launch, given.attrs[i].id, given.attrs[i].value);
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
