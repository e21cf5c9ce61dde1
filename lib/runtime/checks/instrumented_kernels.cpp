#include "runtime/checks/instrumented_kernels.h"

#include <bit>
#include <cstring>
#include <utility>

#include "driver/launch_call.h"
#include "frameworks/python_launch.h"
#include "instrument/buffer_table.h"
#include "instrument/findings.h"
#include "model/catalogue.h"
#include "model/symbol.h"
#include "runtime/log/log_reader.h"

namespace launchcheck {

LoadedInstrumented::LoadedInstrumented(const Check& check, Original original, const LaunchFacts& first,
                                       CUdeviceptr flag)
    : check_{check},
      original_{std::move(original)},
      flag_{flag},
      instrumented_{
          ptx::instrument(*original_.identity.code, original_.record->kernel.symbol,
                          {registers_when_instrumented(first), newest_ptx(*driver_), original_.identity.is_own})} {
    const RelaxedCapture relaxed{*driver_};
    find_variables();
    module_ = load_ptx(*driver_, std::exchange(instrumented_.ptx, {}), instrumented_.compilation.is_optimised,
                       instrumented_.compilation.loads_skip_l1);
    try {
        load();
    } catch (const InputError&) {
        driver_->unload_module(module_);
        throw;
    }
}

LoadedInstrumented::~LoadedInstrumented() {
    if (is_context_gone_) {
        unmap(*driver_, records_, true);
        return;
    }
    const LaunchContext context{*driver_, {.context = original_.context}};
    const RelaxedCapture relaxed{*driver_};
    driver_->unload_module(module_);
    unmap(*driver_, records_, false);
}

void LoadedInstrumented::find_variables() {
    const auto& plan = instrumented_.plan;
    addresses_.resize(plan.origins.size());
    for (const auto origin : plan.variables) {
        const auto& variable = *plan.origins[origin].variable;
        const auto bounds = query_variable(*driver_, original_.function, variable.symbol);
        if (!bounds) throw InputError{format("the driver does not tell where `{}` lies", variable.name)};
        addresses_[origin] = bounds->base;
    }
}

void LoadedInstrumented::load() {
    const auto& symbol = original_.record->kernel.symbol;
    function_ = driver_->module_function.ask<CUfunction>(module_, symbol.c_str()).value_or(nullptr);
    const auto registers_of = [&](CUfunction function) {
        return driver_->function_attribute.ask<int>(CU_FUNC_ATTRIBUTE_NUM_REGS, function).value_or(0);
    };
    if (!function_) throw InputError{"the driver would not load it"};
    if (instrumented_.sets_registers && registers_of(function_) != registers_of(original_.function))
        throw InputError{"its warps trade registers, and an instrumented kernel would have another number"};
    const auto records = map_for_gpu(*driver_, sizeof(ptx::Reports));
    if (!records) throw InputError{"the driver gave no memory for its records"};
    records_ = *records;
    if (check_.log.is_on())
        check_.log("gpu-checks: {} checks {}, with {} registers where it had {}",
                   original_.identity.is_own ? original_.identity.name : symbol,
                   counted(instrumented_.plan.accesses.size(), "access"), registers_of(function_),
                   registers_of(original_.function));
}

KernelCoverage LoadedInstrumented::coverage() const {
    const auto& unchecked = instrumented_.plan.unchecked;
    if (!unchecked && has_unknown_buffer_) return {.bounds = bounds_coverage(Gap{Reason::gpu_pointer_from_memory})};
    if (!unchecked) return {.bounds = {Checked::gpu}};
    const auto line = original_.identity.code->program->frame_at(unchecked->location);
    return {.bounds = bounds_coverage(Gap{unchecked->cause, line, unchecked->instruction})};
}

std::vector<std::uint64_t> LoadedInstrumented::values_of(std::span<void* const> arguments) const {
    auto values = addresses_;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto& [variable, word, offset] = instrumented_.plan.origins[i];
        if (!variable)
            std::memcpy(&values[i], static_cast<const char*>(arguments[word.index]) + word.offset, sizeof values[i]);
    }
    return values;
}

LoadedInstrumented::Launching LoadedInstrumented::prepare(std::span<void* const> arguments, const Trace* trace) const {
    const auto& memory = check_.state.memory();
    const auto bounds_of = [&](std::uint64_t address) { return check_.state.bounds_of(address, memory); };
    const auto& plan = instrumented_.plan;
    std::vector<GivenMap> maps;
    for (const auto origin : plan.maps) {
        const auto& [variable, word, offset] = plan.origins[origin];
        const std::string_view argument{static_cast<const char*>(arguments[word.index]), word.parameter_size};
        for (const auto& given : check_.state.maps_among(argument.substr(word.offset, tensor_map_bytes)))
            maps.push_back({offset, given.map});
    }
    return {ptx::table_for(plan, values_of(arguments), bounds_of, maps), trace};
}

std::unique_ptr<RoomInUse> LoadedInstrumented::upload_buffers(Launching& launching, const LaunchCall& call) const {
    const auto& plan = instrumented_.plan;
    if (!plan.has_lookups()) return nullptr;
    const auto& state = check_.state;
    const auto entries = ptx::buffer_table(*state.memory().all_bounds(), state.freed_buffers(), plan.loaded_goes_back);
    const auto bytes = std::as_bytes(std::span{entries});
    auto upload = state.rooms.take(driver_, call, bytes.size());
    if (!upload) return nullptr;
    std::memcpy(upload->room()->host(), bytes.data(), bytes.size());
    if (upload->copy(0, bytes.size())) launching.table.set_buffers(plan, upload->room()->device(), entries.size());
    return upload;
}

std::vector<Extent> LoadedInstrumented::buffers_of(std::span<void* const> arguments) const {
    std::vector<Extent> buffers;
    for (const auto value : values_of(arguments)) {
        if (const auto buffer = check_.state.bounds_of(value, check_.state.memory())) buffers.push_back(*buffer);
    }
    return buffers;
}

StandIn LoadedInstrumented::stand_in(Launching launching, std::vector<void*> arguments, const KnownKernel* known) {
    if (settings_of_ != known) {
        copy_settings(*driver_, original_.function, function_);
        settings_of_ = known;
    }
    launching.table.set_head({records_.device, flag_, ++serial_, std::bit_cast<std::uint64_t>(launching.trace)});
    StandIn result{function_, std::move(arguments), std::move(launching.table.words), shared_from_this()};
    result.values.push_back(result.last_argument.data());
    return result;
}

std::function<void(const GpuCheckHints&)> LoadedInstrumented::heed_for(const StandIn& launched) {
    return std::bind_front(&LoadedInstrumented::heed, std::static_pointer_cast<LoadedInstrumented>(launched.owner),
                           launched.last_argument[offsetof(ptx::TableHead, serial) / 8]);
}

void LoadedInstrumented::heed(std::uint64_t serial, const GpuCheckHints& hints) {
    allow_unused_reads(hints);
    if (!hints.has_bad_access && hints.overrun_fix.empty()) return;
    const std::scoped_lock lock{mutex_};
    if (hints.has_bad_access) reader_.pass_over(serial);
    if (!hints.overrun_fix.empty()) overrun_fixes_[serial] = hints.overrun_fix;
    if (overrun_fixes_.size() > ptx::record_slots) overrun_fixes_.erase(overrun_fixes_.begin());
}

void LoadedInstrumented::allow_unused_reads(const GpuCheckHints& hints) {
    for (const auto& line : hints.unused_reads) {
        const std::scoped_lock lock{mutex_};
        if (std::ranges::count(unused_reads_, line) == 0) unused_reads_.push_back(line);
    }
}

void LoadedInstrumented::report_unknown_buffer() {
    const auto number = static_cast<const ptx::Reports*>(records_.host)->unknown_access;
    if (number == 0 || has_unknown_buffer_.exchange(true)) return;
    const auto line = original_.identity.code->program->frame_at(instrumented_.plan.accesses.at(number - 1).location);
    add_coverage(check_, original_.identity, {.bounds = bounds_coverage(Gap{Reason::gpu_pointer_from_memory, line})});
}

void LoadedInstrumented::report() {
    report_unknown_buffer();
    std::unique_lock lock{mutex_};
    const auto launches = reader_.read(ptx::Records{static_cast<const ptx::Reports*>(records_.host)->records});
    const auto fixes = overrun_fixes_;
    const auto unused_reads = unused_reads_;
    lock.unlock();
    const auto& [function, context, record, identity, arrays] = original_;
    const auto& program = *identity.code->program;
    for (const auto& bad : launches) {
        const auto launch = ptx::launch_in(bad.record);
        const auto witness = ptx::witness_of(bad, instrumented_.plan, program, arrays);
        // The instrumented kernel gave the read 0, which may have hidden a crash. So it is an error, unless a dry run
        // has followed that line's value to nowhere, and has warned of it.
        if (bad.is_in_padding && !witness.is_from_data && std::ranges::count(unused_reads, witness.location) != 0)
            continue;
        if (identity.reads_spare_bytes && ptx::is_spare_read(witness)) continue;
        const auto* trace = std::bit_cast<const Trace*>(bad.record.caller);
        auto finding = gpu_finding(witness, *identity.code, demangled(record->kernel.symbol), launch, identity.is_own);
        const auto fix = fixes.find(bad.record.serial);
        if (fix != fixes.end() && finding.rule == rule::buffer_overrun.id) finding.fix = {fix->second};
        check_.reporter.report({std::move(finding)}, {record->kernel.symbol, launch, &record->device},
                               or_unknown(trace));
    }
}

std::shared_ptr<InstrumentedEntry> InstrumentedKernels::known_entry(const LaunchCall& call) {
    auto* const function = function_that_runs(check_.state, call);
    const std::scoped_lock lock{mutex_};
    const auto found = entries_.find(function);
    return found == entries_.end() ? nullptr : found->second;
}

std::shared_ptr<InstrumentedEntry> InstrumentedKernels::entry_for(const LaunchCall& call, const KnownKernel& known) {
    if (known.policy.has_fast_path) return nullptr;
    if (auto entry = known_entry(call)) return entry;
    const auto& state = check_.state;
    const auto record = state.kernels.record_of(call.handle, *known.device);
    if (!record) return nullptr;
    const auto& identity = identity_of(check_, *record);
    auto* const function = check_.settings.instruments(identity.is_own) && identity.code->program
                               ? function_that_runs(state, call)
                               : nullptr;
    if (!function) return nullptr;

    const auto driver = state.gpus.driver();
    const LaunchContext current{*driver, call};
    auto* context = as_handle<CUcontext>(state.kernels.find(call.handle).value_or(Registration{}).context);
    if (!context) driver->current_context(&context);
    const auto python = identity.is_from_python ? python_launch() : std::nullopt;
    auto given = python ? python->placed(arguments_of(call, known.kernel)) : GivenValues{};
    const auto entry = std::make_shared<InstrumentedEntry>(
        call.handle, LoadedInstrumented::Original{function, context, record, identity, std::move(given.arrays)});
    const std::scoped_lock lock{mutex_};
    return entries_.try_emplace(function, entry).first->second;
}

CUdeviceptr InstrumentedKernels::flag_in(CUcontext context) {
    const std::scoped_lock lock{mutex_};
    if (const auto found = flags_.find(context); found != flags_.end()) return found->second.device;
    const auto flag = map_for_gpu(*check_.state.gpus.driver(), sizeof(std::uint32_t));
    if (!flag) throw InputError{"the driver gave no memory for its records"};
    return flags_.emplace(context, *flag).first->second.device;
}

std::shared_ptr<LoadedInstrumented> InstrumentedKernels::instrumented_of(InstrumentedEntry& entry,
                                                                         const LaunchFacts& facts) {
    const std::scoped_lock lock{entry.mutex};
    auto* const context = entry.original.context;
    if (entry.instrumented || !entry.obstacle.empty() || !std::has_single_bit(++entry.tries) ||
        !idle_.becomes_idle(context))
        return entry.instrumented;
    try {
        const CheckUnderWay under_way{check_.journal.counts(), facts.kernel.symbol};
        const auto driver = check_.state.gpus.driver();
        const LaunchContext current{*driver, {.context = context}};
        entry.instrumented = std::make_shared<LoadedInstrumented>(check_, entry.original, facts, flag_in(context));
        const std::scoped_lock all{mutex_};
        check_.state.has_instrumented = true;
        loaded_.emplace_back(entry.original.function, entry.instrumented);
    } catch (const InputError& error) {
        entry.obstacle = error.what();
    }
    return entry.instrumented;
}

bool InstrumentedKernels::any() {
    const std::scoped_lock lock{mutex_};
    return !entries_.empty();
}

void InstrumentedKernels::report() {
    std::vector<std::shared_ptr<LoadedInstrumented>> due;
    std::unique_lock lock{mutex_};
    bool has_news = false;
    for (const auto& [context, flag] : flags_) {
        const std::atomic_ref word{*static_cast<std::uint32_t*>(flag.host)};
        has_news = (word != 0 && word.exchange(0) != 0) || has_news;
    }
    if (!has_news) return;
    due.reserve(loaded_.size());
    for (const auto& [function, instrumented] : loaded_) due.push_back(instrumented);
    lock.unlock();
    check_.reader.catch_up();  // A dry run may have reported the same mistake.
    for (const auto& instrumented : due) instrumented->report();
}

void InstrumentedKernels::end_region() {
    const std::scoped_lock lock{mutex_};
    for (const auto& [function, entry] : entries_) {
        if (entry->original.identity.is_own) entry->has_run = entry->has_gap = false;
    }
}

template <class Fits>
std::vector<std::shared_ptr<LoadedInstrumented>> InstrumentedKernels::take_out(const Fits& fits) {
    std::vector<std::shared_ptr<LoadedInstrumented>> taken;
    const std::scoped_lock lock{mutex_};
    std::erase_if(entries_, [&](const auto& each) {
        if (!fits(*each.second)) return false;
        const auto instrumented = std::ranges::find(loaded_, each.first, &decltype(loaded_)::value_type::first);
        if (instrumented == loaded_.end()) return true;
        taken.push_back(std::move(instrumented->second));
        loaded_.erase(instrumented);
        return true;
    });
    return taken;
}

void InstrumentedKernels::drop_unloaded() {
    const auto unloaded =
        take_out([&](const InstrumentedEntry& entry) { return !check_.state.kernels.find(entry.handle); });
    for (const auto& instrumented : unloaded) {
        idle_.becomes_idle(instrumented->context());
        instrumented->report();
    }
}

void InstrumentedKernels::context_ended(const void* context) {
    for (const auto& instrumented :
         take_out([&](const InstrumentedEntry& entry) { return entry.original.context == context; })) {
        instrumented->context_ended();
        instrumented->report();
    }
    const std::scoped_lock lock{mutex_};
    if (const auto flag = flags_.extract(as_handle<CUcontext>(context)))
        unmap(*check_.state.gpus.driver(), flag.mapped(), true);
}

}  // namespace launchcheck
