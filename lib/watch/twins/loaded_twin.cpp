#include "watch/twins/loaded_twin.h"

#include <bit>
#include <cstring>
#include <utility>

#include "check/gaps.h"
#include "check/witnessed.h"
#include "rules/catalogue.h"
#include "rules/twins.h"

namespace launchcheck {
namespace {

std::uint64_t serial_of(const StandIn& launched) {
    return launched.last_argument[offsetof(ptx::TableHead, serial) / 8];
}

}  // namespace

LoadedTwin::LoadedTwin(const Step& step, Original original, const LaunchFacts& first, CUdeviceptr flag)
    : step_{step},
      original_{std::move(original)},
      flag_{flag},
      twin_{ptx::make_twin(*original_.subject.code->outline, original_.record->kernel.symbol,
                           {registers_for_twin(first), newest_ptx(*driver_), original_.subject.code->ptxas_options})} {
    const RelaxedCapture relaxed{*driver_};
    find_variables();
    module_ = load_ptx(*driver_, std::exchange(twin_.ptx, {}), twin_.compilation.is_optimised,
                       twin_.compilation.loads_skip_l1);
    try {
        load();
    } catch (const InputError&) {
        driver_->unload_module(module_);
        throw;
    }
}

LoadedTwin::~LoadedTwin() {
    if (is_context_gone_) {
        unmap(*driver_, records_, true);
        return;
    }
    const LaunchContext context{*driver_, {.context = original_.context}};
    const RelaxedCapture relaxed{*driver_};
    driver_->unload_module(module_);
    unmap(*driver_, records_, false);
}

void LoadedTwin::find_variables() {
    const auto& plan = twin_.plan;
    addresses_.resize(plan.origins.size());
    auto* const module = driver_->function_module.ask<CUmodule>(original_.function).value_or(nullptr);
    for (const auto origin : plan.variables) {
        const auto& variable = *plan.origins[origin].variable;
        std::size_t size = 0;
        const auto address = driver_->module_variable.ask<CUdeviceptr>(&size, module, variable.symbol.c_str());
        if (!address) throw InputError{text("the driver does not tell where `{}` lies", variable.name)};
        addresses_[origin] = *address;
    }
}

void LoadedTwin::load() {
    const auto& symbol = original_.record->kernel.symbol;
    function_ = driver_->module_function.ask<CUfunction>(module_, symbol.c_str()).value_or(nullptr);
    const auto registers_of = [&](CUfunction function) {
        return driver_->function_attribute.ask<int>(CU_FUNC_ATTRIBUTE_NUM_REGS, function).value_or(0);
    };
    if (!function_) throw InputError{"the driver would not load it"};
    if (twin_.sets_registers && registers_of(function_) != registers_of(original_.function))
        throw InputError{"its warps trade registers, and a twin would have another number"};
    const auto records = map_for_gpu(*driver_, sizeof(ptx::Records));
    if (!records) throw InputError{"the driver gave no memory for its records"};
    records_ = *records;
    if (step_.log.is_on())
        step_.log("twin: {} checks {}, with {} registers where it had {}", original_.subject.name,
                  counted(twin_.plan.accesses.size(), "access"), registers_of(function_),
                  registers_of(original_.function));
}

KernelCoverage LoadedTwin::coverage() const {
    const auto& unchecked = twin_.plan.unchecked;
    if (!unchecked) return {.checked = Checked::gpu};
    return coverage_by_twin(
        {unchecked->cause, original_.subject.code->program->frame_at(unchecked->location), unchecked->instruction});
}

std::vector<std::uint64_t> LoadedTwin::values_of(std::span<void* const> arguments) const {
    auto values = addresses_;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto& [variable, word, offset] = twin_.plan.origins[i];
        if (!variable)
            std::memcpy(&values[i], static_cast<const char*>(arguments[word.index]) + word.offset, sizeof values[i]);
    }
    return values;
}

LoadedTwin::Launching LoadedTwin::prepare(std::span<void* const> arguments) const {
    const auto& state = step_.state;
    return {ptx::table_for(twin_.plan, values_of(arguments),
                           [&](std::uint64_t address) { return state.array_at(address); }),
            state.tracer.here(original_.function)};
}

std::vector<Extent> LoadedTwin::buffers_of(std::span<void* const> arguments) const {
    std::vector<Extent> buffers;
    for (const auto value : values_of(arguments)) {
        if (const auto buffer = step_.state.buffer_at(value)) buffers.push_back(*buffer);
    }
    return buffers;
}

StandIn LoadedTwin::stand_in(Launching launching, std::vector<void*> arguments, const KnownKernel* known) {
    if (settings_of_ != known) {
        copy_settings(*driver_, original_.function, function_);
        settings_of_ = known;
    }
    launching.table.set_head({records_.device, flag_, ++serial_, std::bit_cast<std::uint64_t>(launching.trace)});
    StandIn result{function_, std::move(arguments), std::move(launching.table.words), shared_from_this()};
    result.values.push_back(result.last_argument.data());
    return result;
}

void LoadedTwin::heed(const StandIn& launched, const TwinHints& hints) {
    allow_unused_reads(hints);
    if (!hints.has_bad_access && hints.overrun_fix.empty()) return;
    const std::scoped_lock lock{mutex_};
    if (hints.has_bad_access) reader_.pass_over(serial_of(launched));
    if (!hints.overrun_fix.empty()) overrun_fixes_[serial_of(launched)] = hints.overrun_fix;
    if (overrun_fixes_.size() > ptx::record_slots) overrun_fixes_.erase(overrun_fixes_.begin());
}

void LoadedTwin::allow_unused_reads(const TwinHints& hints) {
    for (const auto& line : hints.unused_reads) {
        const std::scoped_lock lock{mutex_};
        if (std::ranges::count(unused_reads_, line) == 0) unused_reads_.push_back(line);
    }
}

void LoadedTwin::report() {
    std::unique_lock lock{mutex_};
    const auto launches = reader_.read(ptx::Records{*static_cast<const ptx::Records*>(records_.host)});
    const auto fixes = overrun_fixes_;
    const auto unused_reads = unused_reads_;
    lock.unlock();
    const auto& [function, context, record, subject, arrays] = original_;
    const auto& program = *subject.code->program;
    for (const auto& bad : launches) {
        static const Trace unknown;
        const auto launch = ptx::launch_in(bad.record);
        const auto witness = ptx::witness_of(bad, twin_.plan, program, arrays);
        // The twin gave the read 0, which may have hidden a crash. So it is an error, unless a dry run has followed
        // that line's value to nowhere, and has warned of it.
        if (bad.is_in_padding && !witness.is_from_data && std::ranges::count(unused_reads, witness.location) != 0)
            continue;
        const auto* trace = std::bit_cast<const Trace*>(bad.record.caller);
        auto finding = twin_finding(witness, witnessed(witness, *subject.code, subject.name, launch, ""));
        const auto fix = fixes.find(bad.record.serial);
        if (fix != fixes.end() && finding.rule == rule::buffer_overrun.id) finding.fix = {fix->second};
        step_.reporter.report({std::move(finding)}, {record->kernel.symbol, launch, &record->device},
                              trace ? trace : &unknown);
    }
}

}  // namespace launchcheck
