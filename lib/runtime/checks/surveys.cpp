#include "runtime/checks/surveys.h"

#include <algorithm>
#include <cstdint>

#include "callsite/ownership.h"
#include "driver/queries.h"
#include "limits/occupancy.h"
#include "model/symbol.h"
#include "runtime/log/log_reader.h"

namespace launchcheck {
namespace {

// The kernel of a launch or a node that --stats and --also-on take in, or null.
std::shared_ptr<KernelRecord> surveyed_kernel(const Check& check, const event::KernelAccepted& accepted) {
    const auto& record = accepted.record;
    if (!record) return nullptr;
    if (record->kernel.symbol.empty()) {
        check.journal.add_blind_spot("the driver would not name a kernel, so --stats and --also-on left it out");
        return nullptr;
    }
    // The driver takes some nodes that it refuses later, with their graph.
    const auto& launch = accepted.attempt.call.launch;
    const auto& known = *accepted.known;
    const bool runs =
        known.envelope.holds(launch) || refusing_stage({launch, known.kernel, *known.device}) == Stage::never;
    return runs ? record : nullptr;
}

// cuBLAS and its kin choose each kernel, and its shape, for the GPU that they find.
bool is_chosen_by_nvidia(const Trace& trace) {
    return std::ranges::any_of(trace.addresses, [](std::uintptr_t address) {
        const auto module = module_at(address);
        return module && is_nvidia_library(module->name()) && !contains_any(module->name(), {"libcuda", "libcupti"});
    });
}

std::string contents_text(const ImageCode& image) {
    std::set<std::string> machine_code;
    std::set<std::string> ptx;
    for (const auto& module : image.modules()) {
        for (const auto& code : module) (code.target.is_ptx() ? ptx : machine_code).insert(code.target.architecture());
    }
    const auto part = [](std::string_view kind, const std::set<std::string>& targets) {
        return targets.empty() ? format("no {}", kind)
                               : format("{} for {}", kind, listed({targets.begin(), targets.end()}));
    };
    return format("has {}, and {}", part("machine code", machine_code), part("PTX", ptx));
}

}  // namespace

void StatsCheck::on(const event::KernelAccepted& accepted) const {
    constexpr std::size_t most_remembered = 256;
    const auto record = settings.stats ? surveyed_kernel(*this, accepted) : nullptr;
    if (!record) return;
    const auto& launch = accepted.attempt.call.launch;
    auto& seen = record->of_architecture;
    const std::scoped_lock lock{seen.mutex};
    if (seen.shapes.size() == most_remembered) seen.shapes.clear();
    if (seen.shapes.insert(launch).second) {
        const auto kernel = record->as_launched(launch, *accepted.known);
        seen.launches = journal.add_stats(launch_stats({launch, kernel, record->device}));
        if (!seen.launches) journal.add_blind_spot(std::string{too_many_kernels});
    }
    if (seen.launches) ++*seen.launches;
}

OtherDeviceCheck::Kernels OtherDeviceCheck::port(const KnownKernel& known, const LoadedKernel& kernel) {
    Kernels ported;
    auto& counts = journal.counts();
    if (is_chosen_by_nvidia(capture_trace())) {
        counts.add(&Totals::also_on_skipped, settings.also_on.size());
        return ported;
    }
    auto live = known.kernel;
    live.symbol = kernel.symbol;
    const auto library = kernel.image ? kernel.image->library() : "";
    // PyTorch builds an extension with nvcc when it is first used, for the GPU that it finds.
    const bool is_prebuilt = kernel.image && !contains_any(library, {"/torch_extensions/"});
    for (const auto& device : settings.also_on) {
        auto read = is_prebuilt
                        ? kernel.image->read([&](ImageCode& image) { return kernel_elsewhere(live, image, device); })
                        : std::nullopt;
        auto there = read ? std::move(*read) : kernel_elsewhere(live, device);
        // A framework that has no code for a kernel on some GPU uses another kernel there.
        if (there.only_holds && is_installed(library)) {
            counts.add(&Totals::also_on_skipped);
            continue;
        }
        if (there.only_holds) report_missing_code(library, *there.only_holds, device);
        counts.add(there.is_whole ? &Totals::also_on_judged : &Totals::also_on_partly_judged);
        ported.emplace_back(&device, std::move(there));
    }
    return ported;
}

void OtherDeviceCheck::report_missing_code(const std::string& library, const Holdings& holdings, const Device& device) {
    if (const std::scoped_lock lock{mutex_}; !without_code_.emplace(library, &device).second) return;
    reporter.report({no_code_elsewhere(library, holdings, device)});
}

std::vector<Finding> OtherDeviceCheck::judge_launch(const Kernels& ported, const Launch& launch,
                                                    const Trace* trace) const {
    std::vector<Finding> findings;
    for (const auto& [device, there] : ported)
        std::ranges::move(findings_elsewhere(launch, there, *device), std::back_inserter(findings));
    return reporter.completed(std::move(findings), {}, trace);
}

void OtherDeviceCheck::on(const event::KernelAccepted& accepted) {
    const auto record = settings.also_on.empty() ? nullptr : surveyed_kernel(*this, accepted);
    if (!record) return;
    const auto& call = accepted.attempt.call;
    auto& shared = record->of_architecture;
    const auto& ported = shared.elsewhere.get([&] { return port(*accepted.known, record->kernel); });
    if (std::ranges::all_of(ported, [&](const auto& each) { return each.second.envelope.holds(call.launch); })) return;

    // The program goes on with such a launch, perhaps millions of times, so it is judged once for each place.
    constexpr std::size_t most_remembered = 64;
    const auto* trace = accepted.attempt.trace;
    reader.catch_up();
    if (!trace) return journal.add(judge_launch(ported, call.launch, nullptr));
    const std::scoped_lock lock{shared.mutex};
    auto& judged = shared.findings_elsewhere;
    if (judged.size() == most_remembered) judged.clear();
    auto found = judged.find({call.launch, trace});
    if (found == judged.end())
        found = judged.emplace(std::pair{call.launch, trace}, judge_launch(ported, call.launch, trace)).first;
    journal.add(found->second);
}

// Each runtime calls cuInit, and so may each thread.
void VerboseLogger::tell_of_libraries() {
    const auto tell = [&](const std::string& line) {
        if (const std::scoped_lock lock{mutex_}; told_.insert(line).second) log("{}", line);
    };
    const auto driver = state.gpus.driver();
    tell(format("driver: {}, for CUDA {}", driver->module.path(), cuda_version(*driver)));
    for (const auto* function : definitions_of("cudaLaunchKernel")) {
        if (const auto module = module_at(function)) tell(format("runtime: shared, {}", module->path()));
    }
}

void VerboseLogger::on(const event::DriverStarted& /*started*/) {
    if (log.is_on()) tell_of_libraries();
}

void VerboseLogger::on(const event::StartFailed& failed) {
    if (!log.is_on()) return;
    tell_of_libraries();
    log("driver: {} returned {}", failed.name, error_name_and_text(failed.error));
}

void VerboseLogger::on(const event::ImageLoaded& loaded) const {
    if (!log.is_on()) return;
    const auto& image = loaded.image;
    if (!image) return log("image: one is not kept, since it cannot be read or is over the caps on copies");
    log("image: {} from {} {}", counted(image->size(), "byte"), image->library().empty() ? "memory" : image->library(),
        image->read(contents_text).value_or("cannot be read"));
}

void VerboseLogger::on(const event::KernelAccepted& accepted) const {
    if (!log.is_on() || !accepted.record || accepted.record->is_logged.exchange(true)) return;
    const auto& record = *accepted.record;
    const auto& image = record.kernel.image;
    log("kernel: {} is first seen on {}, from {}", demangled(record.kernel.symbol), to_text(record.device),
        !image                     ? "an image that we do not have"
        : image->library().empty() ? "an image in memory"
                                   : image->library());
}

}  // namespace launchcheck
