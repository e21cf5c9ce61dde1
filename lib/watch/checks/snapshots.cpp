#include "watch/checks/snapshots.h"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>

#include "callsite/ownership.h"
#include "driver/call_arguments.h"
#include "model/symbol.h"

namespace launchcheck {
namespace {

using SharedCode = std::shared_ptr<const KernelCode>;

// Reading a framework's large modules would slow its start, for kernels that are not the user's to mend.
std::uint64_t largest_for(const Image& image, DryRuns mode) {
    constexpr std::uint64_t largest_of_a_framework = 256 << 10;
    const auto name = std::filesystem::path{image.library()}.filename().string();
    return mode == DryRuns::sampled && (is_installed(image.library()) || is_nvidia_library(name))
               ? largest_of_a_framework
               : largest_code_read;
}

KernelCode read_code(const Step& step, const KernelRecord& record) {
    const auto& kernel = record.kernel;
    const auto capability = record.device.compute_capability;
    const auto largest = kernel.image ? largest_for(*kernel.image, step.settings.dry_runs) : 0;
    const auto read = [&](ImageCode& image) { return image.code(kernel.symbol, capability, largest); };
    auto code = kernel.image ? kernel.image->read(read) : std::nullopt;
    const bool has_ptx = code && code->program;
    step.journal.counts().add(has_ptx ? &Totals::kernels_dry_run : &Totals::kernels_without_ptx);
    if (!has_ptx && step.log.is_on()) {
        step.log("dry run: none for {}: {}", demangled(kernel.symbol),
                 code ? text("we found no PTX of its code for {} that we can read within {} KiB",
                             architecture_name(capability), largest >> 10)
                      : "its image is not at hand");
    }
    return std::move(code).value_or(KernelCode{});
}

const SharedCode& code_of(const Step& step, KernelRecord& record) {
    return record.of_architecture.get<SharedCode>(
        [&] { return std::make_shared<const KernelCode>(read_code(step, record)); });
}

struct Visits {
    std::mutex mutex;
    std::uint64_t count = 0;
    std::set<std::size_t> tried;  // Hashes of shapes and arguments.
};

// After its first launches, only one in some hundreds of a kernel's comes here at all.
bool is_due(const Step& step, KernelRecord& record, const Launch& launch, const std::string& arguments) {
    constexpr std::uint64_t first_launches = 8;
    constexpr std::size_t most_tried = 4096;
    const auto& code = *code_of(step, record);
    const bool is_sampled = step.settings.dry_runs == DryRuns::sampled;
    auto& visits = record.notes.get<Visits>();
    const std::scoped_lock lock{visits.mutex};
    const auto visit = ++visits.count;
    const bool has_code = code.program || code.axis_use;
    if (code.program && is_sampled && visit == first_launches && step.log.is_on())
        step.log("dry run: {} has had {} launches, and later ones are only sampled; --dry-run all takes each",
                 demangled(record.kernel.symbol), visit);
    if (!has_code || (is_sampled && visit >= first_launches)) record.is_settled = true;
    if (!has_code || (is_sampled && visit > first_launches && !std::has_single_bit(visit - first_launches)))
        return false;
    if (visits.tried.size() == most_tried) visits.tried.clear();
    // The same address may have come back for an allocation of another size.
    const auto freed = !is_sampled || visit <= first_launches ? step.state.memory.last_freed() : 0;
    const auto key = code.program ? text("{} {} {}", to_text(launch), freed, arguments) : to_text(launch);
    return visits.tried.insert(std::hash<std::string>{}(key)).second;
}

// True if one of the addresses lies in a buffer that the snapshot lacked.
bool add_buffers(const State& state, Snapshot& snapshot, const std::set<std::uint64_t>& addresses) {
    auto& buffers = snapshot.buffers;
    const auto before = buffers.size();
    for (const auto address : addresses) {
        if (std::ranges::any_of(buffers, [&](Extent each) { return each.holds(address); })) continue;
        if (const auto buffer = state.buffer_at(address)) buffers.push_back(*buffer);
    }
    return buffers.size() > before;
}

// A snapshot begins with the buffers that the arguments point into. An access beyond them is judged by what lies there,
// so a run that strays into another buffer is made again with that one too.
std::optional<Outcome> run_with_buffers(const State& state, Snapshot snapshot, const Arguments& arguments,
                                        const std::function<Outcome(const Snapshot&)>& run) {
    constexpr int most_rounds = 64;
    std::set<std::uint64_t> pointers;
    for (const auto& word : arguments.words()) pointers.insert(word.value);
    if (snapshot.code->program) add_buffers(state, snapshot, pointers);
    snapshot.arguments = arguments.bytes;
    for (int round = 0; round < most_rounds; ++round) {
        auto outcome = run(snapshot);
        if (!add_buffers(state, snapshot, outcome.strays)) return outcome;
    }
    return std::nullopt;
}

}  // namespace

std::optional<Outcome> dry_run_if_due(const Step& step, KernelRecord& record, const Launch& launch,
                                      const KnownKernel& known, const Arguments& arguments) {
    if (!is_due(step, record, launch, arguments.bytes)) return std::nullopt;
    const auto& code = code_of(step, record);
    auto outcome = run_with_buffers(step.state, {code, launch, record.as_launched(launch, known), record.device},
                                    arguments, dry_run);
    if (code->program && step.log.is_on()) {
        step.log("dry run: {} with {} {}", demangled(record.kernel.symbol), to_text(launch),
                 outcome ? "gave " + counted(outcome->findings.size(), "finding")
                         : "strayed into too many buffers to be judged");
    }
    return outcome;
}

void try_fixes(const Step& step, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts) {
    const auto& passing = facts.passing;
    const bool has_arguments = passing && !passing->null_in_list && (passing->in_list || passing->packed_bytes);
    if (step.settings.dry_runs == DryRuns::off || !facts.record || !has_arguments || findings.empty()) return;
    const auto arguments = arguments_of(call, facts.kernel);
    if (!is_due(step, *facts.record, call.launch, arguments.bytes)) return;
    auto outcome =
        run_with_buffers(step.state, {code_of(step, *facts.record), facts.launch, facts.kernel, *facts.device},
                         arguments, [&](const Snapshot& snapshot) { return dry_run_fixes(snapshot, findings); });
    if (outcome) findings = std::move(outcome->findings);
}

}  // namespace launchcheck
