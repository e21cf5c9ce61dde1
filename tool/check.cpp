#include "limits/check.h"

#include <cmath>
#include <cstring>

#include "binary/bytes.h"
#include "commands.h"
#include "dryrun/snapshot.h"
#include "limits/effective.h"
#include "limits/supported_devices.h"
#include "model/symbol.h"
#include "progress.h"

namespace launchcheck {
namespace {

// Each buffer lies far from the others.
constexpr unsigned buffer_bits = 48;

std::vector<std::string> items_in(std::string_view typed) {
    std::string bare{typed};
    std::erase_if(bare, [](char each) { return each == ' ' || each == '\t'; });
    const auto items = bare.empty() ? std::vector<std::string_view>{} : split(bare, ',');
    return {items.begin(), items.end()};
}

std::uint64_t number_in(const std::string& item, std::uint32_t bytes) {
    const bool is_negative = item.starts_with('-');
    const auto most = bytes == 8 ? UINT64_MAX : (std::uint64_t{1} << 8 * bytes) - 1;
    const auto size = parse_number("--args", std::string_view{item}.substr(is_negative ? 1 : 0), 0,
                                   is_negative ? most / 2 + 1 : most);
    return is_negative ? -size : size;
}

bool is_fraction(std::string_view item) {
    const bool has_suffix = item.ends_with('f');
    if (has_suffix) item.remove_suffix(1);
    double value = 0;
    if (item.find_first_of(".eE") == std::string_view::npos ||
        std::from_chars(item.begin(), item.end(), value).ptr != item.end())
        return false;
    // Taken for a float, a count would silently be unknown.
    if (!has_suffix && item.find('.') == std::string_view::npos && value == std::floor(value) &&
        std::abs(value) < 0x1p64)
        throw InputError{format("--args: '{0}' could be an integer or a float; write {1:.0f} or {1:.1f}", item, value)};
    return true;
}

// From such as "buffer:4000,1000,0.5,?": for each parameter a buffer of so many bytes, a number, or ? for a value that
// is not known. Throws InputError.
void add_typed_arguments(Snapshot& snapshot, std::string_view typed) {
    constexpr std::string_view buffer = "buffer:";
    const auto& parameters = snapshot.kernel.parameters.value();
    const auto items = items_in(typed);
    if (items.size() != parameters.size())
        throw InputError{format("--args has {}, and the kernel has {}", counted(items.size(), "value"),
                                counted(parameters.size(), "parameter"))};
    snapshot.unknown_arguments.resize(items.size());
    auto& buffers = snapshot.buffers;
    for (std::size_t i = 0; i < items.size(); ++i) {
        const auto [offset, size] = parameters[i];
        // No floating-point arithmetic is followed.
        snapshot.unknown_arguments[i] = items[i] == "?" || is_fraction(items[i]);
        if (snapshot.unknown_arguments[i]) continue;
        const bool is_buffer = items[i].starts_with(buffer);
        if (size > 8 || (is_buffer && size != 8))
            throw InputError{format("--args: parameter {} has {}, so it cannot be '{}'; ? stands for any value", i,
                                    counted(size, "byte"), items[i])};
        if (is_buffer)
            buffers.push_back(
                {(buffers.size() + 1) << buffer_bits,
                 parse_bytes("--args", items[i].substr(buffer.size()), std::uint64_t{1} << (buffer_bits - 2))});
        if (is_buffer && buffers.back().size == 0)
            throw InputError{format("--args: parameter {} is a buffer of no bytes; for a null pointer, write 0", i)};
        const auto value = is_buffer ? buffers.back().base : number_in(items[i], size);
        snapshot.arguments.resize(std::max<std::size_t>(snapshot.arguments.size(), std::size_t{offset} + size));
        std::memcpy(&snapshot.arguments[offset], &value, size);
    }
}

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
    if (const auto& binary = options.binary) {
        kernel = naming_file(*binary, [&] {
            return named_kernel(MappedFile{*binary}.bytes(), options.kernel.value_or(""), device.compute_capability);
        });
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
    auto& kernels = code.program ? report.totals.kernels_dry_run : report.totals.kernels_without_ptx;
    ++kernels;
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
