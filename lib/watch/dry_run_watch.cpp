#include "watch/dry_run_watch.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>

#include "callsite/ownership.h"
#include "driver/call_arguments.h"
#include "driver/queries.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t first_launches = 8;

// Reading a framework's large modules would slow its start, for kernels that are not the user's to mend.
std::uint64_t largest_for(const StoredImage& image, DryRuns mode) {
    constexpr std::uint64_t largest_of_a_framework = 256 << 10;
    const auto name = std::filesystem::path{image.library}.filename().string();
    return mode == DryRuns::sampled && (is_installed(image.library) || is_nvidia_library(name)) ? largest_of_a_framework
                                                                                                : largest_code_read;
}

// A host loop moves its pointer on, and a tail kernel is given where to start.
bool goes_on(const Arguments& next, const Arguments& last, Extent buffer) {
    const auto holds_buffer = [&](const Arguments::Word& word) { return word.value - buffer.base < buffer.size; };
    if (std::ranges::none_of(next.words(), holds_buffer)) return false;
    const auto values_in = [&](const Arguments& arguments) {
        std::set<std::uint64_t> values;
        for (const auto& word : arguments.words()) {
            if (holds_buffer(word)) values.insert(word.value);
        }
        for (const auto [offset, size] : arguments.layout) {
            for (std::uint64_t at = offset; at + 4 <= std::min<std::uint64_t>(offset + size, arguments.bytes.size());
                 at += size == 8 ? 8 : 4) {
                std::uint64_t count = 0;
                std::memcpy(&count, &arguments.bytes[at],
                            std::min<std::size_t>(size == 8 ? 8 : 4, arguments.bytes.size() - at));
                if (count <= buffer.size) values.insert(count);
            }
        }
        return values;
    };
    return !std::ranges::includes(values_in(last), values_in(next));
}

}  // namespace

std::shared_ptr<DryRunWatch::Studied> DryRunWatch::study(const std::shared_ptr<KernelState>& state,
                                                         const Device& device) {
    return studied_.at(state, device, [&] {
        auto studied = std::make_shared<Studied>();
        const auto read = [&](Bytes bytes) {
            return kernel_code(bytes, state->symbol, device.compute_capability, largest_for(*state->image, mode_));
        };
        if (state->image) studied->code = read_image(*state->image, read).value_or(KernelCode{});
        auto& counts = reporter_.journal().counts();
        counts.add(studied->code.program ? &Totals::kernels_dry_run : &Totals::kernels_without_ptx);
        return studied;
    });
}

GivenArguments DryRunWatch::given(std::string bytes) {
    return {std::move(bytes), {}, [driver = inventory_.driver()](std::uint64_t address) {
                return query_allocation(*driver, address);
            }};
}

// After its first launches, only one in some hundreds of a kernel's comes here at all.
bool DryRunWatch::is_due(Studied& studied, const LaunchCall& call, const std::string& arguments) {
    constexpr std::size_t most_tried = 4096;
    const auto& launch = call.launch;
    const std::scoped_lock lock{mutex_};
    const auto visit = ++studied.visits;
    const bool has_code = studied.code.program || studied.code.axis_use;
    if (!has_code || (mode_ == DryRuns::sampled && visit >= first_launches)) inventory_.settle(call.handle);
    if (!has_code ||
        (mode_ == DryRuns::sampled && visit > first_launches && !std::has_single_bit(visit - first_launches)))
        return false;
    if (studied.tried.size() == most_tried) studied.tried.clear();
    // The same address may have come back for an allocation of another size.
    const auto freed = mode_ == DryRuns::all || visit <= first_launches ? inventory_.allocations().last_freed() : 0;
    return studied.tried
        .insert(std::hash<std::string>{}(studied.code.program ? text("{} {} {}", to_text(launch), freed, arguments)
                                                              : to_text(launch)))
        .second;
}

void DryRunWatch::settle_waiting(StreamKey stream, const Arguments& next) {
    std::vector<Waiting> due;
    std::unique_lock lock{mutex_};
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
        auto& waiting = entry->second;
        const bool is_taken_up = goes_on(next, waiting.arguments, waiting.buffer);
        const bool is_over = entry->first == stream || is_taken_up || --waiting.patience == 0;
        if (is_over && !is_taken_up) due.push_back(std::move(waiting));
        entry = is_over ? waiting_.erase(entry) : std::next(entry);
    }
    waiting_count_ = waiting_.size();
    lock.unlock();
    for (const auto& waiting : due) reporter_.report({waiting.finding}, waiting.trace);
}

void DryRunWatch::accepted(const LaunchCall& call, const KnownKernel& known) {
    const auto registration = mode_ == DryRuns::off ? std::nullopt : inventory_.registry().find(call.handle);
    if (!registration) return inventory_.settle(call.handle);
    const auto arguments = arguments_of(call, known.kernel);
    const auto stream = inventory_.key_of(call.stream);
    if (is_waiting()) settle_waiting(stream, arguments);
    const auto studied = study(registration->state, *known.device);
    if (!is_due(*studied, call, arguments.bytes)) return;

    const auto kernel = kernel_as_launched(call.launch, known, *registration->state);
    std::vector<Finding> findings;
    for (auto& [finding, left_undone] :
         silent_findings({call.launch, kernel, *known.device}, studied->code, given(arguments.bytes))) {
        if (!left_undone) {
            findings.push_back(std::move(finding));
            continue;
        }
        Waiting waiting{std::move(finding), capture_trace(), *left_undone, arguments};
        const std::scoped_lock lock{mutex_};
        waiting_.insert_or_assign(stream, std::move(waiting));
        waiting_count_ = waiting_.size();
    }
    if (!findings.empty()) reporter_.report(findings, capture_trace());
}

void DryRunWatch::check_fixes(std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts) {
    const bool has_arguments =
        facts.passing && !facts.passing->null_in_list && (facts.passing->in_list || facts.passing->packed_bytes);
    if (mode_ == DryRuns::off || !facts.state || !has_arguments || findings.empty()) return;
    const auto studied = study(facts.state, *facts.device);
    const auto arguments = arguments_of(call, facts.kernel).bytes;
    if (is_due(*studied, call, arguments))
        launchcheck::check_fixes(findings, facts.view(), studied->code, given(arguments));
}

void DryRunWatch::flush() {
    std::unique_lock lock{mutex_};
    const auto due = std::exchange(waiting_, {});
    waiting_count_ = 0;
    lock.unlock();
    for (const auto& [stream, waiting] : due) reporter_.report({waiting.finding}, waiting.trace);
}

}  // namespace launchcheck
