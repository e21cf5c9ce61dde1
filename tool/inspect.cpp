#include <unistd.h>

#include "binary/core_dump.h"
#include "commands.h"
#include "device_choice.h"
#include "file_search.h"
#include "json/documents.h"
#include "kernel_listing.h"
#include "limits/images.h"
#include "limits/supported_devices.h"
#include "model/symbol.h"
#include "process/output.h"
#include "progress.h"
#include "report/pages/answers.h"
#include "reporting.h"
#include "results/gate.h"
#include "results/source.h"
#include "rules/faults.h"

namespace launchcheck {
namespace {

void judge_on(const DeviceSheet& sheet, const std::vector<Module>& modules, InspectedFile& file,
              std::vector<Finding>& findings) {
    const auto newest_ptx = sheet.driver ? parse_ptx_version(sheet.driver->newest_ptx) : std::nullopt;
    auto [verdict, left_out] = coverage_of(modules, sheet.compute_capability, newest_ptx);
    verdict.device = to_text(Device{sheet.name, sheet.index, sheet.compute_capability});
    file.verdicts.push_back(verdict);
    const bool runs = verdict.runs != Runs::not_at_all;
    const auto lacking = runs ? kernels_only_in(left_out, modules, sheet.compute_capability) : std::set<std::string>{};
    if (runs && lacking.empty()) return;
    auto& finding = findings.emplace_back(
        image_finding({file.path, holdings_of(left_out), sheet.compute_capability, verdict.device, newest_ptx}, {}));
    if (verdict.modules_left_out != verdict.modules)
        finding.notes.push_back(
            format("That is so for {} of its {} modules.", verdict.modules_left_out, verdict.modules));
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
    if (std::ranges::count(file.verdicts, Runs::unknown, &DeviceVerdict::runs) > 0)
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
