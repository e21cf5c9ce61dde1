#include "runtime/checks/patched_launches.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/libraries.h"
#include "model/text.h"
#include "runtime/kernels/identity.h"

namespace launchcheck {
namespace {

// Some of the kernels of cuBLAS and cuDNN fault once their shared accesses are patched.
bool takes_shared_checks(const KernelIdentity& identity, const LoadedKernel& kernel) {
    return identity.is_own && !library_of_kernel(identity.name) &&
           !(kernel.image && is_nvidia_library(file_name_of(kernel.image->library())));
}

bool has_readable_arguments(const LaunchCall& call, const Kernel& kernel) {
    const auto passing = passing_of(call, kernel);
    return kernel.parameters && !passing.null_in_list &&
           (kernel.parameters->empty() || passing.in_list != passing.packed_bytes.has_value());
}

}  // namespace

void PatchedLaunches::on(const event::DriverStarting& /*starting*/) const {
    if (!is_on() || state.start) return;
    state.patcher.open(settings.sanitizer_path);
    log("gpu-checks: the Sanitizer API is {}", state.patcher.is_open() ? "open" : "shut: " + state.patcher.obstacle());
}

// The driver must refuse a bad launch as it would without us.
std::optional<PatchedCall::Kernel> PatchedLaunches::kernel_of(const event::Attempt& attempt) const {
    const auto& call = attempt.call;
    const auto* known = known_before_launch(state, call, attempt.known);
    const bool is_good = is_good_for(call, known) && has_readable_arguments(call, known->kernel);
    auto record = is_good ? state.kernels.record_of(call.handle, *known->device) : nullptr;
    if (!record) return std::nullopt;
    identity_of(*this, *record);
    return PatchedCall::Kernel{
        .record = std::move(record), .known = known, .launch = call.launch, .trace = attempt.trace};
}

std::shared_ptr<const PatchTarget> PatchedLaunches::target_of(const event::Attempt& attempt,
                                                              const PatchedCall::Kernel& kernel) const {
    const auto& memory = state.memory();
    const auto& [call, known] = std::tie(attempt.call, *kernel.known);
    const auto module = state.gpus.driver()->function_module.ask<CUmodule>(
        attempt.stand_in ? attempt.stand_in->function : function_that_runs(state, call));
    auto bounds = patch::bounds_for(
        {call.launch, known.kernel, *known.device}, arguments_of(call, known.kernel),
        kernel.record->identity().reads_spare_bytes,
        [&](std::uint64_t address) { return state.bounds_of(address, memory); },
        [&](std::uint64_t address) { return memory.live_at(address).has_value(); });
    return std::make_shared<const PatchTarget>(PatchTarget{module.value_or(nullptr), std::move(bounds)});
}

// A capture frees its tensors before the graph runs. A node with PTX gets an instrumented kernel instead.
void PatchedLaunches::remember_target(event::Attempt& attempt) const {
    const auto kernel = kernel_of(attempt);
    if (kernel && !kernel->record->identity().code->program) attempt.patch_target = target_of(attempt, *kernel);
}

void PatchedLaunches::on(const event::NodeGiving& giving) {
    if (is_on()) remember_target(giving.attempt);
}

// An own instrumented kernel drops its bad accesses, and so needs no patch to report a fault's.
bool PatchedLaunches::chooses(const event::Launching& launching, const PatchedCall::Kernel& kernel) {
    const auto& attempt = launching.attempt;
    auto& record = *kernel.record;
    if (attempt.stand_in && (record.identity().is_own || !state.patcher.is_open())) return false;
    if (!attempt.stand_in && is_always_checked(record)) return true;
    auto digest = shape_digest(attempt.call.handle, attempt.call.launch);
    digest.add(std::bit_cast<std::uintptr_t>(attempt.trace));
    const std::scoped_lock lock{mutex_};
    const bool has_new_number = record.numbers.add(attempt.call, kernel.known->kernel);
    auto& repeats = launching.thread.patch_repeats;
    const auto [is_chosen, is_settled] = sampler_.choose(digest, has_new_number, !record.was_patched, repeats);
    if (is_settled) repeats.add(PatchRepeats::digest_of(attempt.call, kernel.known->kernel, attempt.trace));
    return is_chosen;
}

void PatchedLaunches::on(const event::Launching& launching) {
    auto& attempt = launching.attempt;
    if (!is_on()) return;
    if (attempt.capture.status != CU_STREAM_CAPTURE_STATUS_NONE) return remember_target(attempt);
    auto kernel = attempt.is_paused ? std::nullopt : kernel_of(attempt);
    if (!kernel || !chooses(launching, *kernel)) return remove_patches(attempt.call);
    kernel->target = target_of(attempt, *kernel);
    order(attempt, {std::move(*kernel)});
}

// Throws InputError.
void PatchedLaunches::wait_to_patch(CUcontext context) {
    if (state.captures.any()) throw InputError{"a capture was open, which patching might break"};
    if (!idle_.becomes_idle(context)) throw InputError{"other kernels kept running, and patching would wait for them"};
}

// Returns the module, or null if the driver does not tell.
CUmodule PatchedLaunches::add_to_graphs(const event::KernelAccepted& accepted) const {
    if (!state.patcher.is_open()) return nullptr;
    const auto driver = state.gpus.driver();
    const LaunchContext current{*driver, accepted.attempt.call};
    const auto module = driver->function_module.ask<CUmodule>(function_that_runs(state, accepted.attempt.call));
    const auto context = driver->current_context.ask<CUcontext>();
    const bool with_shared =
        accepted.record && takes_shared_checks(identity_of(*this, *accepted.record), accepted.record->kernel);
    if (module && context) state.patcher.add_to_graphs({*module, *context, with_shared});
    return module.value_or(nullptr);
}

void PatchedLaunches::on(const event::NodeAccepted& accepted) const {
    auto* const module = add_to_graphs(accepted);
    if (module && accepted.executable) state.patcher.rule_out_unless_patched(module);
}

void PatchedLaunches::on(const event::GraphBuilding& /*building*/) {
    for (const auto& module : state.patcher.unpatched_in_graphs()) {
        try {
            wait_to_patch(module.context);
            state.patcher.patch(module, false);
        } catch (const InputError&) {
            state.patcher.rule_out_unless_patched(module.handle);
        }
    }
}

// Another thread may have removed a patch meanwhile.
void PatchedLaunches::on(const event::GraphBuilt& built) {
    if (!state.patcher.is_open()) return;
    for (const auto& module : state.patcher.unpatched_in_graphs()) state.patcher.rule_out_unless_patched(module.handle);
    const std::scoped_lock lock{mutex_};
    auto& source = graphs_[built.executable].source;
    if (!source) source = built.graph;
}

bool PatchedLaunches::is_source(CUgraph graph) const {
    return std::ranges::any_of(graphs_, [&](const auto& each) { return each.second.source == graph; });
}

// PyTorch destroys a graph as soon as it has its executable. The API would then no longer tell which node runs.
bool PatchedLaunches::on(const event::GraphEnding& ending) {
    const std::scoped_lock lock{mutex_};
    return ending.graph && is_source(ending.graph) && kept_graphs_.insert(ending.graph).second;
}

void PatchedLaunches::on(const event::Replaying& replaying) {
    auto& attempt = replaying.attempt;
    if (!is_on() || attempt.capture.status != CU_STREAM_CAPTURE_STATUS_NONE) return;
    std::unique_lock lock{mutex_};
    auto& graph = graphs_[attempt.call.handle];
    const bool is_chosen = PatchSampler::chooses_replay(graph.replays++);
    const bool needs_nodes = is_chosen || graph.has_own;
    lock.unlock();

    std::vector<PatchedCall::Kernel> kernels;
    std::size_t patchable = 0;
    const auto* device = needs_nodes ? state.gpus.current_device() : nullptr;
    for (const auto& node : device ? state.executables.kernels_of(attempt.call.handle) : std::vector<GraphKernel>{}) {
        auto record = node.origin.kernel->on(*device);
        const auto* identity = record->of_architecture.identity.if_made();
        if (!node.enabled || (identity && identity->code->program)) continue;
        ++patchable;
        if (identity && node.origin.patch_target && (is_chosen || is_always_checked(*record)))
            kernels.push_back(
                {node.node, std::move(record), nullptr, node.launch, node.origin.trace, node.origin.patch_target});
    }
    lock.lock();
    auto& same = graphs_[attempt.call.handle];
    if (needs_nodes) same.patchable = patchable;
    if (is_chosen)
        same.has_own = std::ranges::any_of(kernels, [&](const auto& each) { return is_always_checked(*each.record); });
    lock.unlock();
    if (kernels.empty()) return remove_patches(attempt.call);
    order(attempt, std::move(kernels));
}

void PatchedLaunches::on(const event::ExecutableEnding& ending) {
    std::unique_lock lock{mutex_};
    const auto ended = graphs_.extract(ending.executable);
    auto* const source = ended ? ended.mapped().source : nullptr;
    if (is_source(source) || kept_graphs_.erase(source) == 0) return;
    lock.unlock();
    state.gpus.driver()->destroy_graph(source);
}

// Throws InputError.
std::unique_ptr<RoomInUse> PatchedLaunches::room_for(const event::Attempt& attempt, std::size_t bytes) {
    const auto take = [&] { return state.rooms.take(state.gpus.driver(), attempt.call, bytes); };
    if (auto upload = take()) return upload;
    idle_.becomes_idle(attempt.patched->context);
    report({});
    if (auto upload = take()) return upload;
    throw InputError{"there was no memory for its bounds"};
}

void PatchedLaunches::order(event::Attempt& attempt, std::vector<PatchedCall::Kernel> kernels) {
    auto call = std::make_shared<PatchedCall>(PatchedCall{
        .is_instrumented = attempt.stand_in.has_value(), .moment = state.clock.tick(), .kernels = std::move(kernels)});
    attempt.patched = call;
    try {
        if (!state.patcher.is_open()) throw InputError{state.patcher.obstacle()};
        const auto driver = state.gpus.driver();
        const LaunchContext current{*driver, attempt.call};
        auto* const context = call->context = driver->current_context.ask<CUcontext>().value_or(nullptr);
        const auto is_patched = [&](const auto& each) { return state.patcher.is_patched(each.target->module); };
        if (!std::ranges::all_of(call->kernels, is_patched)) wait_to_patch(context);
        for (const auto& kernel : call->kernels) {
            const auto& record = *kernel.record;
            const bool with_shared = takes_shared_checks(record.identity(), record.kernel);
            state.patcher.patch({kernel.target->module, context, with_shared},
                                !call->is_instrumented && is_always_checked(record));
        }
        state.patcher.begin_call(upload_tables(attempt, [&](std::size_t bytes) { return room_for(attempt, bytes); }));
    } catch (const InputError& error) {
        call->failure = error.what();
    }
}

// Each try costs a look at all recent launches, so they get rarer while the GPU stays busy.
void PatchedLaunches::remove_patches(const LaunchCall& call) {
    if (!state.patcher.has_patches_to_remove() || state.captures.any()) return;
    const auto driver = state.gpus.driver();
    const LaunchContext current{*driver, call};
    auto* const context = driver->current_context.ask<CUcontext>().value_or(nullptr);
    if (!state.patcher.has_patches_to_remove(context) || !std::has_single_bit(++tries_to_remove_) ||
        !idle_.becomes_idle(context))
        return;
    state.patcher.remove_patches(context);
    tries_to_remove_ = 0;
}

void PatchedLaunches::on_refusal(const event::Failure& failure, const event::Attempt& attempt) {
    if (attempt.patched) state.patcher.end_call();
    on(failure);
}

void PatchedLaunches::ran_unchecked(const KernelRecord& record, const std::string& why) const {
    if (record.identity().is_own && !record.identity().code->program)
        add_coverage(*this, record.identity(), {.bounds = bounds_coverage(Gap{Reason::not_instrumented, {}, why})});
    journal.add_blind_spot("kernels with no PTX ran without GPU checks: " + why);
}

// For after the driver has taken the call. Returns how many of its kernels are patched.
std::size_t PatchedLaunches::settle(const event::Attempt& attempt) {
    if (!attempt.patched) return 0;
    auto& call = *attempt.patched;
    const bool is_given = state.patcher.end_call();
    std::erase_if(call.kernels, [&](PatchedCall::Kernel& kernel) {
        auto& record = *kernel.record;
        const bool is_patched = is_given && kernel.has_table;
        if (call.is_instrumented) {
            record.was_patched = true;
            return !is_patched;
        }
        if (!is_patched) {
            ran_unchecked(record,
                          call.failure.empty() ? "the Sanitizer API took no bounds for a launch" : call.failure);
            return true;
        }
        kernel.code = state.patcher.code_of(kernel.target->module, record.kernel.symbol);
        if (record.was_patched.exchange(true)) return false;
        log("gpu-checks: {} is patched", record.kernel.symbol);
        count_gpu_checks(*this, record.identity(), {.bounds = {Checked::gpu}});
        return false;
    });
    if (call.kernels.empty()) return 0;
    state.has_instrumented = true;
    if (const auto& first = call.kernels.front(); !first.node)
        call.footprint.reset(new PatchedFootprint{first.record, first.target});
    const auto count = call.kernels.size();
    const std::scoped_lock lock{mutex_};
    unread_.push_back(attempt.patched);
    return count;
}

void PatchedLaunches::on(const event::LaunchAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    if (attempt.capture.id != 0) add_to_graphs(accepted);
    if (!is_on() || attempt.capture.id != 0) return;
    const bool is_patched = settle(attempt) != 0;
    if (attempt.stand_in) return;
    accepted.thread.count(is_patched ? &Totals::launches_patched : &Totals::launches_not_patched);
    const auto* identity = attempt.patched || !accepted.record ? nullptr : &identity_of(*this, *accepted.record);
    if (identity && identity->is_own && !identity->code->program && !attempt.is_paused)
        ran_unchecked(*accepted.record, "we learnt of a kernel's handle only from its first launch");
}

void PatchedLaunches::on(event::ReplayAccepted& accepted) {
    if (!is_on() || accepted.attempt.capture.id != 0) return;
    const auto patched = settle(accepted.attempt);
    accepted.is_instrumented = accepted.is_instrumented || patched != 0;
    const std::scoped_lock lock{mutex_};
    const auto patchable = graphs_[accepted.attempt.call.handle].patchable;
    journal.counts().add(&Totals::launches_patched, patched);
    journal.counts().add(&Totals::launches_not_patched, patchable - std::min(patchable, patched));
}

// After a fault, no launch ends any more.
void PatchedLaunches::report(std::optional<CudaError> fault) {
    if (!is_on()) return;
    std::vector<std::shared_ptr<const PatchedCall>> due;
    std::unique_lock lock{mutex_};
    std::erase_if(unread_,
                  [&](const auto& call) { return (fault || call->room->has_ended()) && due.emplace_back(call); });
    lock.unlock();
    report_patched(*this, due, fault && is_bad_access(*fault));
}

void PatchedLaunches::on(const event::ContextDestroyed& destroyed) {
    if (!is_on()) return;
    report({});
    state.patcher.context_ended(destroyed.context);
    const std::scoped_lock lock{mutex_};
    std::erase_if(unread_, [&](const auto& call) { return call->context == destroyed.context; });
    // Its executables have ended unseen, and the driver may give their handles out again.
    kept_graphs_.clear();
    for (auto& [executable, graph] : graphs_) graph.source = nullptr;
}

}  // namespace launchcheck
