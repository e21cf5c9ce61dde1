// The driver layer for launches: the one place where they are counted and judged.
#pragma once

#include <functional>

#include "intercept/call.h"

namespace launchcheck::hook {

// Calls the driver with the kernel and the arguments that it is given, which may be a stand-in's.
using PassOnLaunch = std::function<CUresult(const LaunchCall&)>;

[[gnu::cold]] CUresult launched_slowly(std::string_view name, LaunchCall call, std::uintptr_t depth,
                                       const PassOnLaunch& pass_on);
[[gnu::cold]] void refused_unforeseen(std::string_view name, const LaunchCall& call, const KnownKernel* known,
                                      CUresult result);

// The fast path has one part before the driver's call and one after it. All entries share the two, which keeps the code
// that a launch runs within few cache lines.
struct PlainLaunch {
    const KnownKernel* known = nullptr;  // Null if the launch needs more than to be logged.
    std::uint64_t site = 0;              // The site cache's key.
};
PlainLaunch begin_plain_launch(const LaunchCall& call, std::uintptr_t depth);
void log_plain_launch(const LaunchCall& call, PlainLaunch plain, std::uintptr_t depth);

template <class PassOn>
[[gnu::cold, gnu::noinline]] CUresult leave_fast_path(std::string_view name, const LaunchCall& call,
                                                      std::uintptr_t depth, PassOn pass_on) {
    return launched_slowly(name, call, depth, std::cref(pass_on));
}

template <class PassOn>
[[gnu::always_inline]] inline CUresult launched(std::string_view name, const LaunchCall& call, PassOn pass_on) {
    const auto plain = begin_plain_launch(call, stack_depth());
    if (!plain.known) [[unlikely]]
        return leave_fast_path(name, call, stack_depth(), pass_on);
    const auto result = into_driver([&]() __attribute__((always_inline)) { return pass_on(call); });
    if (result == CUDA_SUCCESS) [[likely]] {
        log_plain_launch(call, plain, stack_depth());
    } else {
        refused_unforeseen(name, call, plain.known, result);
    }
    return result;
}

using Size = unsigned;

// For the two functions that take a launch's shape as seven numbers.
template <class Next, class... Rest>
[[gnu::always_inline]] inline CUresult with_shape(Next next, const LaunchCall& call, CUstream stream, Rest... rest) {
    const auto& launch = call.launch;
    return next(as_handle<CUfunction>(call.handle), launch.grid.x, launch.grid.y, launch.grid.z, launch.block.x,
                launch.block.y, launch.block.z, launch.granted_shared(), stream, const_cast<void**>(call.values),
                const_cast<void**>(rest)...);
}

[[gnu::always_inline]] inline CUresult launch_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**, void**> call,
    CUfunction function, Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared,
    CUstream stream, void** parameters, void** extra) {
    return launched(
        call.name,
        {function,
         {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared},
         call.resolve(stream),
         parameters,
         extra},
        [ next = call.next, stream ](const LaunchCall& seen)
            __attribute__((always_inline)) { return with_shape(next, seen, stream, seen.extra); });
}

[[gnu::always_inline]] inline CUresult launch_cooperative_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**> call, CUfunction function,
    Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared, CUstream stream,
    void** parameters) {
    return launched(call.name,
                    {function,
                     {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, true},
                     call.resolve(stream),
                     parameters},
                    [next = call.next, stream](const LaunchCall& seen) { return with_shape(next, seen, stream); });
}

void read_attributes(const CUlaunchConfig& config, LaunchCall& call);

[[gnu::always_inline]] inline CUresult launch_kernel_ex(
    DriverCall<const CUlaunchConfig*, CUfunction, void**, void**> call, const CUlaunchConfig* config,
    CUfunction function, void** parameters, void** extra) {
    static constexpr CUlaunchConfig missing{1, 1, 1, 1, 1, 1};  // Not to blame a shape that was never given.
    const auto& given = config ? *config : missing;
    LaunchCall described{function, shape_in(given), call.resolve(given.hStream), parameters, extra};
    if (given.attrs && given.numAttrs != 0) read_attributes(given, described);
    return launched(
        call.name, described, [ next = call.next, config ](const LaunchCall& seen) __attribute__((always_inline)) {
            return next(config, as_handle<CUfunction>(seen.handle), const_cast<void**>(seen.values),
                        const_cast<void**>(seen.extra));
        });
}

template <class... Arguments>
CUresult deprecated_launch(DriverCall<Arguments...> call, Arguments... arguments) {
    note_unwatched(
        "launches by the deprecated cuLaunch, cuLaunchGrid and cuLaunchCooperativeKernelMultiDevice are not checked");
    this_thread.scope.reached_driver = true;
    return call(arguments...);
}

}  // namespace launchcheck::hook
