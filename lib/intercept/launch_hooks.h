#pragma once

// The driver door for launches: the one place where they are counted and judged.

#include <functional>

#include "intercept/call.h"

namespace launchcheck::hook {

// For all but a good launch of a known kernel.
CUresult attempted(const LaunchCall& call, Attempt attempt, const std::function<CUresult()>& pass_on);
void returned(const LaunchCall& call, const Attempt& attempt, CUresult result);

// These are forced inline, and build their LaunchCall in place: copying it costs more than judging it.
template <class PassOn>
[[gnu::always_inline]] inline CUresult launched(std::string_view name, LaunchCall& call, const PassOn& pass_on) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return pass_on();
    if (auto& scope = this_thread.scope; scope.depth > 0) {
        scope.reached_driver = true;
        if (static_cast<std::uint32_t>(scope.shared) == call.launch.shared) call.launch.shared = scope.shared;
    }
    count(*current, &Counts::Stripe::launches);
    const auto prediction = current->predict(call);
    auto* const log = this_thread.log;
    if (!prediction.is_good || !log || current->needs_attention(call.stream)) [[unlikely]] {
        const auto copy = pass_on;  // Its own address must not escape, or the quick path would build it in memory too.
        return attempted(call, {name, prediction}, std::cref(copy));
    }
    log->prefetch();
    const auto result = into_driver(pass_on);
    if (result == CUDA_SUCCESS) [[likely]] {
        current->log_launch(*log, call, &prediction.known->kernel);
    } else {
        returned(call, {name, prediction}, result);
    }
    return result;
}

using Size = unsigned;

[[gnu::always_inline]] inline CUresult launch_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**, void**> call,
    CUfunction function, Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared,
    CUstream stream, void** parameters, void** extra) {
    LaunchCall seen{function,
                    {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared},
                    call.resolve(stream),
                    parameters,
                    extra};
    return launched(call.name, seen, [=] {
        return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, extra);
    });
}

[[gnu::always_inline]] inline CUresult launch_cooperative_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**> call, CUfunction function,
    Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared, CUstream stream,
    void** parameters) {
    LaunchCall seen{function,
                    {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, true},
                    call.resolve(stream),
                    parameters};
    return launched(call.name, seen, [=] {
        return call(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters);
    });
}

[[gnu::always_inline]] inline CUresult launch_kernel_ex(
    DriverCall<const CUlaunchConfig*, CUfunction, void**, void**> call, const CUlaunchConfig* config,
    CUfunction function, void** parameters, void** extra) {
    static constexpr CUlaunchConfig missing{1, 1, 1, 1, 1, 1};  // Not to blame a shape that was never given.
    const auto& given = config ? *config : missing;
    LaunchCall seen{function, launch_in(given), call.resolve(given.hStream), parameters, extra};
    for (unsigned i = 0; given.attrs && i < given.numAttrs; ++i) {
        const auto& [id, padding, value] = given.attrs[i];
        apply_attribute(seen.launch, id, value);
        if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            seen.overlaps = value.programmaticStreamSerializationAllowed != 0;
    }
    return launched(call.name, seen, [=] { return call(config, function, parameters, extra); });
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
