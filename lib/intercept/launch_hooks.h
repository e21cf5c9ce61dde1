// The driver layer for launches: the one place where they are counted and judged.
#pragma once

#include <functional>

#include "intercept/call.h"

namespace launchcheck::hook {

// `pass_on` makes the program's launch, or the same with a stand-in.
using PassOnLaunch = std::function<CUresult(StandIn*)>;

// These two are for all but a good launch of a known kernel.
[[gnu::cold]] CUresult launched_slowly(std::string_view name, LaunchCall call, std::uintptr_t depth,
                                       const PassOnLaunch& pass_on);
[[gnu::cold]] void refused_unforeseen(std::string_view name, const LaunchCall& call, const KnownKernel* known,
                                      CUresult result);

// For a good launch of a kernel that has a CallSampler, or for which the log has no room.
void log_sampled(const LaunchCall& call, const KnownKernel& known, const Trace* trace);

// A launch may record events, at a time within its kernel that we do not follow.
void forget_events_of(const CUlaunchConfig& config);

// The fast path is bound by its number of instructions. So it is all inlined, and no address of its values escapes:
// each way out of it makes its own LaunchCall with `describe`, and its own copy of `pass_on`.
template <class Describe, class PassOn>
[[gnu::always_inline]] inline CUresult launched(std::string_view name, const void* handle, const Describe& describe,
                                                const PassOn& pass_on) {
    auto* const current = the_analyser.load(std::memory_order_acquire);
    auto* const log = this_thread.log;
    auto& scope = this_thread.scope;
    const bool is_plain = log && !this_thread.in_driver && (scope.depth == 0 || scope.shared <= UINT32_MAX);
    const auto* known = is_plain ? current->state().kernels.known(handle) : nullptr;
    std::uint64_t site = 0;
    // A framework's own work drives our data out of the cache. Each part is fetched while the step before it runs.
    if (known) [[likely]] {
        __builtin_prefetch(known);
        __builtin_prefetch(&known->envelope.required_cluster);
        __builtin_prefetch(&known->kernel.parameters);
        site = log->sites.key_of(handle, stack_depth());
    }
    auto call = describe();  // GCC keeps a const struct in memory.
    if (!known || !current->is_plainly_good(call, *known)) [[unlikely]] {
        auto copy = pass_on;
        return launched_slowly(name, describe(), stack_depth(), std::cref(copy));
    }
    scope.reached_driver = true;
    log->count(&Totals::launches);
    log->prefetch();
    if (const auto& parameters = known->kernel.parameters) __builtin_prefetch(parameters->data());
    const auto result = into_driver(pass_on);
    if (result != CUDA_SUCCESS) [[unlikely]] {
        refused_unforeseen(name, describe(), known, result);
        return result;
    }
    const auto* trace = site_of(*log, site, handle, stack_depth());
    if (known->policy.call_sampler || !log->has_room()) [[unlikely]] {
        log_sampled(describe(), *known, trace);
    } else {
        log->append_launch(call, known, current->state().key_of(call.stream), trace);
    }
    return result;
}

using Size = unsigned;

[[gnu::always_inline]] inline CUresult launch_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**, void**> call,
    CUfunction function, Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared,
    CUstream stream, void** parameters, void** extra) {
    const auto describe = [&]() __attribute__((always_inline)) {
        return LaunchCall{function,
                          {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared},
                          call.resolve(stream),
                          parameters,
                          extra};
    };
    return launched(
        call.name, function, describe,
        [ =, next = call.next ](StandIn * other = nullptr) __attribute__((always_inline)) {
            return next(other ? other->function : function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                        stream, other ? other->values.data() : parameters, other ? nullptr : extra);
        });
}

[[gnu::always_inline]] inline CUresult launch_cooperative_kernel(
    DriverCall<CUfunction, Size, Size, Size, Size, Size, Size, Size, CUstream, void**> call, CUfunction function,
    Size grid_x, Size grid_y, Size grid_z, Size block_x, Size block_y, Size block_z, Size shared, CUstream stream,
    void** parameters) {
    const auto describe = [&]() __attribute__((always_inline)) {
        return LaunchCall{function,
                          {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, true},
                          call.resolve(stream),
                          parameters};
    };
    return launched(
        call.name, function, describe,
        [ =, next = call.next ](StandIn * other = nullptr) __attribute__((always_inline)) {
            return next(other ? other->function : function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                        stream, other ? other->values.data() : parameters);
        });
}

[[gnu::always_inline]] inline CUresult launch_kernel_ex(
    DriverCall<const CUlaunchConfig*, CUfunction, void**, void**> call, const CUlaunchConfig* config,
    CUfunction function, void** parameters, void** extra) {
    static constexpr CUlaunchConfig missing{1, 1, 1, 1, 1, 1};  // Not to blame a shape that was never given.
    const auto& given = config ? *config : missing;
    if (given.attrs && given.numAttrs != 0) forget_events_of(given);
    const auto describe = [&]() __attribute__((always_inline)) {
        LaunchCall seen{function, shape_in(given), call.resolve(given.hStream), parameters, extra};
        for (unsigned i = 0; given.attrs && i < given.numAttrs; ++i) {
            const auto& [id, padding, value] = given.attrs[i];
            apply_attribute(seen.launch, id, value);
            if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
                seen.overlaps = value.programmaticStreamSerializationAllowed != 0;
        }
        return seen;
    };
    return launched(
        call.name, function, describe,
        [ =, next = call.next ](StandIn * other = nullptr) __attribute__((always_inline)) {
            return other ? next(config, other->function, other->values.data(), nullptr)
                         : next(config, function, parameters, extra);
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
