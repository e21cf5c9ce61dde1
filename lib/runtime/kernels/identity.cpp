#include "runtime/kernels/identity.h"

#include <utility>

#include "frameworks/python_launch.h"
#include "frameworks/pytorch.h"
#include "model/libraries.h"
#include "model/symbol.h"
#include "ptx/module.h"

namespace launchcheck {
namespace {

// Reading a framework's large modules would slow its start, for kernels that are not the user's to mend.
std::uint64_t largest_for(const KernelOrigin& origin, const Settings& settings) {
    constexpr std::uint64_t largest_of_a_framework = 256 << 10;
    return settings.dry_runs != DryRuns::all && provider_of_file(origin.library) && !is_claimed(origin, settings.own)
               ? largest_of_a_framework
               : largest_code_read;
}

// What is read of a kernel before any lock is taken, since it may need the GIL.
struct Reading {
    KernelOrigin origin;
    std::optional<PythonKernel> python;
    std::optional<KernelCode> code;  // Nothing if its image is not at hand, or nothing needs its code.
    std::string compiled_from;       // The file that a failed assert would name.
};

// Compiling again takes time, so that is done only for the user's own kernel.
std::vector<std::shared_ptr<const Image>> ptx_elsewhere(const Check& check, const Image& image,
                                                        const Reading& reading) {
    auto known = check.state.compilations.ptx_behind(image);
    if (!known.empty() || !reading.python || provider_of(reading.origin, check.settings)) return known;
    const auto ptx = ptx_from_python();
    return ptx.empty() ? check.state.compilations.ptx_behind(image)
                       : std::vector{std::make_shared<const Image>("", ptx)};
}

void restore_lines(KernelCode& code, const OriginalSource& original) {
    auto& program = *code.program;
    const auto copy = program.locations[program.code.front().location].file;
    const auto file = program.files.rbegin()->first + 1;
    program.files[file] = original.file;
    for (auto& location : program.locations) {
        const auto line = original.lines.find(location.line);
        if (location.file == copy && line != original.lines.end()) location = {file, line->second, true};
    }
    code.location = program.location_of(0);
}

Reading read_kernel(const Check& check, const KernelRecord& record) {
    const auto& kernel = record.kernel;
    Reading reading{origin_of(kernel.symbol, &kernel), python_launch()};
    if (reading.python) reading.origin.source = reading.python->source;
    if (!check.settings.needs_code() || !kernel.image) return reading;
    const auto largest = largest_for(reading.origin, check.settings);
    const auto* known = record.known.load();
    const auto layout = known ? known->kernel.parameters : record.declared().value_or(Kernel{}).parameters;
    const auto read = [&](ImageCode& image) {
        const CheckUnderWay under_way{check.journal.counts(), kernel.symbol};
        return image.code(kernel.symbol, record.device.compute_capability, largest,
                          layout.value_or(std::vector<Parameter>{}));
    };
    auto& code = reading.code = kernel.image->read(read);
    if (code && code->program) code->program->built_at = kernel.image->built_at();
    if (code) check.journal.add_source_times(code->source_times);
    if (code && code->location) reading.compiled_from = code->location->file;
    if (const auto original = code && code->location ? original_of(kernel.symbol, *code->location) : std::nullopt) {
        restore_lines(*code, *original);
        reading.origin = {.name = reading.origin.name, .source = original->file};  // Although PyTorch launches it.
    }
    if (!code || code->program || code->lack != Reason::no_ptx || !kernel.image->library().empty()) return reading;
    for (const auto& ptx : ptx_elsewhere(check, *kernel.image, reading)) {
        if (auto other = code->program ? std::nullopt : ptx->read(read); other && other->program) {
            other->ptxas_options = std::move(code->ptxas_options);
            code = std::move(other);
        }
    }
    return reading;
}

void count_code(const Check& check, const KernelRecord& record, const Reading& reading) {
    const auto& [origin, python, code, compiled_from] = reading;
    const bool has_ptx = code && code->program;
    check.journal.counts().add(has_ptx ? &Totals::kernels_dry_run : &Totals::kernels_without_ptx);
    if (!has_ptx && check.log.is_on()) {
        check.log("dry run: none for {}: {}", origin.name,
                  code ? format("we found no PTX of its code for {} that we can read within {} KiB",
                                architecture_name(record.device.compute_capability),
                                largest_for(origin, check.settings) >> 10)
                       : "its image is not at hand");
    }
}

Gap gap_without_program(const Reading& reading) {
    Gap gap{reading.code->lack};
    const bool is_compiled_by_python = reading.python && !reading.python->ptx_remedy.empty();
    if (gap.reason != Reason::no_ptx) return gap;
    const auto& library = reading.origin.library;
    gap.remedy = is_compiled_by_python ? reading.python->ptx_remedy
                 : library_of_file(reading.origin.caller) == "JAX"
                     ? "JAX keeps none, so only --gpu-checks=all checks the bounds."
                 : is_installed(library) || is_nvidia_library(file_name_of(library))
                     ? "Of installed machine code, only --gpu-checks=all checks the bounds, and nothing checks races."
                     : ptx_remedy_for(library).value_or("");
    return gap;
}

// To wait for a flag takes a load that passes the caches and steers a branch.
bool may_be_for_a_flag(const ptx::Instruction& instruction) {
    using ptx::Op;
    if (instruction.op == Op::fence || instruction.op == Op::unseen_call) return true;
    const bool may_be_global = instruction.space == ptx::Space::global || instruction.space == ptx::Space::generic;
    return instruction.is_atomic_or_volatile && may_be_global &&
           (instruction.op == Op::store || instruction.row->mode == ptx::Mode::replace || !instruction.is_data);
}

// Only an own kernel is checked in every launch, and only there is a bad access dropped before it can fault.
std::string options_to_check(const KernelOrigin& origin, bool is_own, bool has_ptx, GpuChecksOf checks) {
    if (is_own && has_ptx) return checks == GpuChecksOf::none ? "--gpu-checks" : "";
    if (checks != GpuChecksOf::all) return "--gpu-checks=all";
    const auto name = base_name(origin.name);
    return is_own || name.empty() ? "" : "--gpu-checks=all --own " + name;
}

KernelIdentity new_identity(const Check& check, const KernelRecord& record, Reading& reading) {
    auto& [origin, python, code, compiled_from] = reading;
    if (check.settings.dry_runs != DryRuns::off) count_code(check, record, reading);
    if (code && code->location && origin.source.empty()) origin.source = code->location->file;
    const auto provider = provider_of(origin, check.settings);

    KernelIdentity identity{.is_own = !provider, .is_from_python = python.has_value(), .compiled_from = compiled_from};
    if (!code) {
        identity.obstacle = {!check.settings.needs_code()   ? Reason::dry_runs_off
                             : record.kernel.symbol.empty() ? Reason::undescribed
                                                            : Reason::no_image};
    } else if (!code->program) {
        identity.obstacle = provider ? Gap{code->lack} : gap_without_program(reading);
    } else {
        identity.flow = flow_traits(*code->program);
        identity.may_use_flags = std::ranges::any_of(code->program->code, may_be_for_a_flag);
    }
    identity.options_to_check_it =
        options_to_check(origin, !provider, code && code->program, check.settings.gpu_checks);
    // Of the libraries, only those for communication wait for work on other streams.
    if (provider) identity.may_use_flags = contains_any(record.kernel.symbol, {"nccl", "nvshmem", "symmetric_memory"});
    if (!code) code.emplace();
    code->launched_from = language_of_launch();
    identity.code = std::make_shared<const KernelCode>(std::move(*code));

    if (identity.is_own) {
        identity.name = std::move(origin.name);
        return identity;
    }
    identity.reads_spare_bytes = library_of_kernel(origin.name) || library_of_file(origin.library) ||
                                 library_of_file(origin.source) || library_of_file(origin.caller);
    check.journal.add_provider(*provider);
    check.journal.counts().add(&Totals::other_kernels);
    if (check.log.is_on())
        check.log("dry run: {} is from {}, by {}", origin.name, *provider,
                  !origin.source.empty()   ? origin.source
                  : origin.library.empty() ? origin.caller
                                           : origin.library);
    return identity;
}

}  // namespace

const KernelIdentity& identity_of(const Check& check, KernelRecord& record) {
    auto& identity = record.of_architecture.identity;
    if (const auto* known = identity.if_made()) return *known;
    auto reading = read_kernel(check, record);
    return identity.get([&] { return new_identity(check, record, reading); });
}

KernelOrigin origin_of(const std::string& symbol, const LoadedKernel* kernel) {
    KernelOrigin origin{symbol.empty() ? "(a kernel with no known name)" : demangled(symbol)};
    const auto image = kernel ? kernel->image : nullptr;
    if (image) origin.library = image->library();
    if (!origin.library.empty()) return origin;
    const auto* first_launch = kernel ? kernel->first_launch.load() : nullptr;
    // An image that we did not see loaded is a runtime's, which lies in the module that launches it.
    (image ? origin.caller : origin.library) = caller_of(first_launch ? *first_launch : capture_trace());
    return origin;
}

std::optional<std::string> provider_of(const KernelOrigin& origin, const Settings& settings) {
    return is_claimed(origin, settings.own) ? std::nullopt : provider_of(origin);
}

std::optional<Gap> gap_for_pool(const MemoryMap& memory, const std::vector<Extent>& buffers) {
    for (const auto buffer : buffers) {
        const auto allocation = buffer.is_tensor ? std::nullopt : memory.live_at(buffer.base);
        if (!allocation || !allocation->trace) continue;
        const auto pool = pool_of(caller_of(*allocation->trace), allocation->size);
        if (pool && pool->framework == "PyTorch" && allocation->is_in_reach_of_host())
            return Gap{Reason::pool, {}, std::string{pinned_pool}};
        if (pool) return Gap{Reason::pool, {}, std::string{pool->framework}, std::string{pool->remedy}};
    }
    return std::nullopt;
}

void count_gpu_checks(const Check& check, const KernelIdentity& identity, KernelCoverage entry) {
    if (!identity.is_own) check.journal.counts().add(&Totals::other_kernels_on_gpu);
    add_coverage(check, identity, std::move(entry));
}

void add_coverage(const Check& check, const KernelIdentity& identity, KernelCoverage entry) {
    if (!identity.is_own) return;
    entry.kernel = identity.name;
    entry.location = identity.code->location;
    check.journal.add_coverage(entry);
}

}  // namespace launchcheck
