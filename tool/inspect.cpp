#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

#include "binary/bytes.h"
#include "binary/core_dump.h"
#include "binary/image.h"
#include "commands.h"
#include "devices/built_in.h"
#include "file_search.h"
#include "limits/images.h"
#include "limits/occupancy.h"
#include "limits/supported_devices.h"
#include "model/symbol.h"
#include "process/output.h"
#include "progress.h"
#include "report/answers.h"
#include "rules/faults.h"

namespace launchcheck {
namespace {

std::vector<ListedKernel> kernels_in(const Code& code, const std::string& pattern) {
    const auto device = code.target.is_ptx() ? std::nullopt : built_in_device(code.target.capability);
    const auto anywhere = format("*{}*", pattern);
    std::vector<ListedKernel> listed;
    for (auto& kernel : kernels_of(code)) {
        if (!matches(kernel.symbol, anywhere) && !matches(demangled(kernel.symbol), anywhere)) continue;
        std::optional<std::uint32_t> largest;
        if (device && kernel.registers) largest = largest_block(kernel, *device);
        if (kernel.required_block) largest = to_dimension(kernel.required_block->volume());
        listed.push_back({std::move(kernel), code.target, largest});
    }
    return listed;
}

// The kernels whose symbol or name holds `pattern`, in which * stands for any text. A module's PTX is read only if it
// has no machine code. Throws InputError.
std::vector<ListedKernel> listed_kernels(const MappedFile& file, const std::vector<Module>& modules,
                                         const std::string& pattern) {
    std::vector<const Code*> pieces;
    for (const auto& module : modules) {
        const bool only_ptx = std::ranges::none_of(
            module, [](const Code& code) { return code.target.form == Target::Form::machine_code; });
        for (const auto& code : module) {
            if (only_ptx || !code.target.is_ptx()) pieces.push_back(&code);
        }
    }

    // Unpacking is most of the work. Each worker holds one unpacked piece, so their number bounds the memory.
    constexpr unsigned most_workers = 4;
    std::vector<std::vector<ListedKernel>> results(pieces.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (auto i = next++; i < pieces.size(); i = next++) {
            results[i] = kernels_in(*pieces[i], pattern);
            file.release(pieces[i]->stored);
        }
    };
    std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, most_workers));
    for (auto& worker : workers) worker = std::async(std::launch::async, work);
    for (auto& worker : workers) worker.get();

    std::vector<ListedKernel> listed;
    for (auto& result : results) std::ranges::move(result, std::back_inserter(listed));
    return listed;
}

void judge_on(const DeviceSheet& sheet, const std::vector<Module>& modules, InspectedFile& file,
              std::vector<Finding>& findings) {
    const auto newest_ptx = sheet.driver ? parse_ptx_version(sheet.driver->newest_ptx) : std::nullopt;
    auto [support, left_out] = modules_on(modules, sheet.compute_capability, newest_ptx);
    support.device = to_text(Device{sheet.name, sheet.index, sheet.compute_capability});
    file.devices.push_back(support);
    const bool runs = support.runs != Runs::not_at_all;
    const auto lacking = runs ? kernels_only_in(left_out, modules, sheet.compute_capability) : std::set<std::string>{};
    if (runs && lacking.empty()) return;
    auto& finding = findings.emplace_back(
        image_finding({file.path, holdings_of(left_out), sheet.compute_capability, support.device, newest_ptx}, {}));
    if (support.modules_left_out != support.modules)
        finding.notes.push_back(
            format("That is so for {} of its {} modules.", support.modules_left_out, support.modules));
    if (!runs) return;
    finding.severity = Severity::warning;
    finding.notes.push_back(format(
        "No other module has their {}, such as {}. That is right only if the program never launches those on this GPU.",
        counted(lacking.size(), "kernel"), base_name(demangled(*lacking.begin()))));
}

void inspect_file(const std::string& path, const MappedFile& mapped, const InspectOptions& options,
                  const std::vector<DeviceSheet>& sheets, Inspection& inspection) {
    if (is_core_dump(mapped.bytes())) {
        std::ranges::copy(dump_findings(read_core_dump(mapped.bytes())), std::back_inserter(inspection.findings));
        return;
    }
    const auto modules = modules_of(mapped.bytes());
    const auto with_kernels = modules_with_kernels(modules);
    if (with_kernels.empty() && !sheets.empty())
        throw NoCudaCode{"its modules hold no kernels, so there is nothing to judge"};
    InspectedFile file{path, holdings_of(with_kernels.empty() ? modules : with_kernels)};
    for (const auto& sheet : sheets) judge_on(sheet, with_kernels, file, inspection.findings);
    if (std::ranges::count(file.devices, Runs::unknown, &DeviceSupport::runs) > 0)
        inspection.blind_spots.push_back(
            format("{} holds code that we cannot read, so where it runs is unknown", path));
    mapped.release(mapped.bytes());
    if (sheets.empty() || options.kernel)
        file.kernels = listed_kernels(mapped, with_kernels, options.kernel.value_or(""));
    inspection.files.push_back(std::move(file));
}

}  // namespace

int inspect_command(const InspectOptions& options) {
    const auto settings = parse_settings(options.common);
    std::vector<DeviceSheet> sheets;
    for (const auto& typed : options.devices) std::ranges::copy(chosen_sheets(typed), std::back_inserter(sheets));

    Inspection inspection;
    std::size_t answered = 0;
    std::size_t refused = 0;
    std::string nothing_to_judge = "no file there holds CUDA code";
    std::optional<Progress> progress{"looking for files"};
    FileSearch search;
    search.on_file = [&](const std::string& name, const MappedFile& file, bool is_named) {
        progress->set(format("{} with CUDA code so far, reading {}", counted(answered, "file"), name));
        try {
            inspect_file(name, file, options, sheets, inspection);
            ++answered;
        } catch (const NoCudaCode& error) {
            if (is_named) inspection.files.push_back({name});
            if (is_named && options.files.size() == 1) nothing_to_judge = error.what();
        }
    };
    // One bad file does not cost the answers for the others.
    search.on_error = [&](const std::string& name, const InputError& error) {
        progress->complain(format("{}: {}", name, error.what()));
        ++refused;
    };
    search.on_unread = [&](const std::string& name, std::string_view why) {
        inspection.blind_spots.push_back(format("{} was not read: {}", name, why));
    };
    for (const auto& path : options.files) search.visit(path);
    progress.reset();
    if (answered == 0) std::ranges::for_each(inspection.blind_spots, complain);
    for (auto& finding : inspection.findings) {
        if (settings.quotes_source) quote_source(finding);
    }
    Report report{.findings = inspection.findings, .blind_spots = inspection.blind_spots};
    apply_requirements(report, settings.gate);
    inspection.unmet = report.unmet;
    // A gate must not pass for want of anything to judge.
    if (answered + refused == 0) throw InputError{format("{}: {}", listed(options.files), nothing_to_judge)};
    if (answered > 0) {
        deliver(settings, STDOUT_FILENO, [&](const Format& printer, const Backdrop& backdrop) {
            if (printer.is_text()) return inspection_text(inspection, options.kernel.has_value(), backdrop.colour);
            return printer.is_json() ? to_json(inspection, backdrop.root.to_relative())
                                     : printer.render(report, backdrop);
        });
    }
    if (refused > 0) return exit_status::bad_input;
    return fails(report, settings.gate.fail_on) ? exit_status::findings : exit_status::clean;
}

}  // namespace launchcheck
