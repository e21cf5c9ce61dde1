#include "limits/check.h"

#include "binary/bytes.h"
#include "commands.h"
#include "device_choice.h"
#include "dryrun/snapshot.h"
#include "limits/effective.h"
#include "limits/supported_devices.h"
#include "model/symbol.h"
#include "progress.h"
#include "reporting.h"
#include "results/source.h"
#include "runtime/sampler.h"
#include "settings/options.h"
#include "typed_arguments.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t largest_int = INT32_MAX;

Launch typed_launch(const CheckOptions& options) {
    Launch launch{.grid = parse_size("--grid", options.grid),
                  .block = parse_size("--block", options.block),
                  .shared = parse_bytes("--shared", options.shared.value_or("0"), UINT64_MAX),
                  .cooperative = options.cooperative};
    if (options.cluster) launch.set_cluster(parse_size("--cluster", *options.cluster));
    return launch;
}

Kernel typed_kernel(const CheckOptions& options, const Device& device) {
    Kernel kernel;
    try {
        if (options.binary) {
            const MappedFile file{*options.binary};
            kernel = named_kernel(file.bytes(), options.kernel.value_or(""), device.compute_capability);
        }
    } catch (const InputError& error) {
        throw InputError{format("{}: {}", *options.binary, error.what())};
    }
    if (options.registers) kernel.registers = to_dimension(parse_number("--registers", *options.registers, 0, 65536));
    if (options.static_shared) {
        kernel.static_shared = to_dimension(parse_bytes("--static-shared", *options.static_shared, largest_int));
    }
    kernel.non_portable_cluster = options.non_portable_cluster;
    return kernel;
}

// An opt-in that the device would refuse leaves the limit as it was.
History opt_in(Kernel& kernel, const Device& device, std::uint32_t bytes) {
    if (bytes > largest_dynamic_shared(kernel, device)) {
        return {.failed_opt_in = OptIn{.requested = bytes, .error = error_name({error::invalid_value})}};
    }
    kernel.max_dynamic_shared = bytes;
    return {};
}

KernelCode code_of(const std::string& binary, const Kernel& kernel, const Device& device) {
    const MappedFile file{binary};
    auto code = ImageCode{file.bytes()}.code(kernel.symbol, device.compute_capability);
    if (code.program) code.program->built_at = file.modified_at();
    return code;
}

void add_dry_run(Report& report, const CheckOptions& options, const LaunchFacts& facts, KernelCode code) {
    const Progress progress{"running the kernel on the CPU"};
    ++(code.program ? report.totals.kernels_dry_run : report.totals.kernels_without_ptx);
    Snapshot snapshot{std::make_shared<KernelCode>(std::move(code)), facts.launch, facts.kernel, facts.device};
    if (options.arguments) add_typed_arguments(snapshot, *options.arguments);
    snapshot.most_steps = thorough_steps;
    auto entry = coverage_with({Reason::refused});
    if (report.totals.refused > 0) {
        report.findings = dry_run_fixes(snapshot, report.findings).findings;
    } else {
        const auto outcome = dry_run(snapshot);
        std::ranges::copy(outcome.findings, std::back_inserter(report.findings));
        const bool lacks_arguments = !options.arguments && facts.kernel.parameters && !facts.kernel.parameters->empty();
        entry = !snapshot.code->program ? coverage_with({snapshot.code->lack})
                : lacks_arguments       ? coverage_with({Reason::no_arguments})
                                        : outcome.coverage(Asker::check);
        entry.launches = 1;
        entry.launches_checked = snapshot.code->program ? 1 : 0;
    }
    entry.kernel = demangled(facts.kernel.symbol);
    entry.location = snapshot.code->location;
    report.coverage.push_back(std::move(entry));
}

}  // namespace

int check_command(const CheckOptions& options) {
    auto settings = parse_settings(options.common);
    const auto launch = typed_launch(options);
    auto device = chosen_device(options.device);
    if (options.multiprocessors)
        device.multiprocessors = to_dimension(parse_number("--sms", *options.multiprocessors, 1, 65536));
    auto kernel = typed_kernel(options, device);
    History history;
    if (const auto& bytes = options.max_dynamic_shared) {
        history = opt_in(kernel, device, to_dimension(parse_bytes("--max-dynamic-shared", *bytes, largest_int)));
    }

    auto code = options.binary ? code_of(*options.binary, kernel, device) : KernelCode{};
    const auto writing = code.writing();
    const auto source_times = code.source_times;
    auto report = predict({launch, kernel, device, {}, &history, {}, &writing});
    if (options.binary) {
        add_dry_run(report, options, {launch, kernel, device}, std::move(code));
    } else if (settings.gate.require_checked) {
        report.coverage.emplace_back(coverage_with({Reason::no_binary})).kernel = "kernel";
    }
    if (history.failed_opt_in) {
        report.blind_spots.push_back(
            format("this device refuses an opt-in to {} bytes, so the default limit was applied",
                   history.failed_opt_in->requested));
    }
    for (auto& finding : report.findings) {
        quote_source(finding, source_times);
        if (settings.suppressions) finding.suppressed_for = settings.suppressions->reason_for(finding);
    }
    if (settings.suppressions) report.unused_suppressions = settings.suppressions->unused();
    return deliver_report(std::move(report), settings);
}

}  // namespace launchcheck
