#include "runtime/log/launch_logger.h"

#include <utility>

#include "frameworks/pytorch.h"
#include "runtime/checks/patched_call.h"
#include "runtime/kernels/identity.h"
#include "runtime/log/log_reader.h"

namespace launchcheck {
namespace {

void ask_framework(LaunchDetails& details, const CallSampler& sampler, const LaunchCall& call, const Device& device) {
    if (sampler.python && !details.python) details.python = sampler.python->read();
    if ((!call.stream || call.stream == CU_STREAM_LEGACY) && device.index)
        details.pytorch_stream = pytorch_stream(*device.index);
}

}  // namespace

CallSampler* LaunchLogger::sampler_for(KernelRecord& record, const KernelIdentity& identity,
                                       std::optional<PythonLaunch>& first) {
    if (auto* const* made = record.call_sampler.if_made()) return *made;
    const bool is_asked = settings.dry_runs != DryRuns::off && identity.code->program &&
                          (identity.is_from_python || (identity.is_own && is_pytorch_watched()));
    std::optional<LaunchReader> python;
    if (is_asked && identity.is_from_python) {
        const auto described = python_launch();
        python = described ? LaunchReader{*described} : LaunchReader{};
        if (described) first = *described;
    }
    const bool asks_always = identity.is_own && settings.is_thorough();
    return record.call_sampler.get([&] {
        const std::scoped_lock lock{mutex_};
        return is_asked ? &samplers_.emplace_back(std::move(python), asks_always) : nullptr;
    });
}

// Python may have run since the hook looked for room, and freed tensors.
void LaunchLogger::append(ThreadLog& thread, const LaunchCall& call, const KnownKernel* known, const Trace* trace,
                          LaunchDetails details) const {
    if (!thread.has_room()) reader.make_room(thread);
    const auto stream = state.key_of(call.stream);
    thread.append_launch(call, known, stream, trace, new LaunchDetails{std::move(details)});
}

void LaunchLogger::on(const event::LaunchSampled& sampled) const {
    LaunchDetails details;
    ask_framework(details, *sampled.known.policy.call_sampler, sampled.call, *sampled.known.device);
    append(sampled.thread, sampled.call, &sampled.known, sampled.trace, std::move(details));
}

void LaunchLogger::on(event::KernelAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    const auto& call = attempt.call;
    const auto* known = accepted.known;
    LaunchDetails details{.marker = attempt.marker.value_or(Marker{}),
                          .is_node = call.launch.graph_node || attempt.capture.id != 0,
                          .is_instrumented = attempt.stand_in || attempt.patched,
                          .is_paused = attempt.is_paused,
                          .heed = std::move(accepted.heed),
                          .data = attempt.data,
                          .patched = attempt.patched ? attempt.patched->footprint : nullptr};
    // The driver refuses some nodes only when their graph is instantiated.
    if (call.launch.graph_node && (!known || breaks_a_rule({call.launch, known->kernel, *known->device}))) return;
    // A graph that the program supplies for a capture may be the body of a condition, whose replays we cannot see.
    details.awaits_replay =
        call.launch.graph_node || (attempt.capture.id != 0 && state.captures.is_into_own_graph(attempt.capture.id));
    // Only a capture's nodes may point into its allocations, so a node is checked while its capture is open.
    bool is_due = details.is_node || reader.is_in_line();
    if (auto* const record = accepted.record.get()) {
        const auto& identity = identity_of(*this, *record);
        const bool is_dry_run = identity.is_dry_run() && settings.dry_runs != DryRuns::off;
        auto* const sampler = sampler_for(*record, identity, details.python);
        if (sampler && sampler->asks(call, known->kernel, accepted.thread.launches_asked_about))
            ask_framework(details, *sampler, call, record->device);
        if (!record->has_launch.exchange(true) && (is_dry_run || identity.is_own)) {
            is_due = true;
            if (!attempt.trace) details.trace = capture_trace();
        }
        const auto* published = state.kernels.known(call.handle);
        if (published && !published->has_policy) {
            const bool is_instrumented = settings.instruments(identity.is_own) && identity.code->program;
            const bool may_be_patched = settings.gpu_checks == GpuChecksOf::all;
            const bool has_fast_path = !is_instrumented && !settings.patches_always(identity.is_own);
            state.kernels.set_policy(call.handle, *record, *known,
                                     {has_fast_path, is_dry_run, may_be_patched, sampler, record->data_sampler()});
        }
    }
    append(accepted.thread, call, known, attempt.trace, std::move(details));
    if (attempt.data && reader.is_in_line()) return reader.await_data();
    if (is_due) reader.catch_up();
}

void LaunchLogger::on(const event::ReplayAccepted& accepted) const {
    const auto& attempt = accepted.attempt;
    const record::Replay replay{attempt.call.handle,
                                attempt.trace,
                                state.key_of(attempt.call.stream),
                                attempt.marker.value_or(Marker{}),
                                accepted.is_changed ? state.gpus.current_device() : nullptr,
                                attempt.capture.id != 0,
                                accepted.is_instrumented};
    if (!accepted.thread.has_room()) reader.make_room(accepted.thread);
    accepted.thread.append(replay);
    if (accepted.is_changed || reader.is_in_line()) reader.catch_up();
}

}  // namespace launchcheck
