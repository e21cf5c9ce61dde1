#include "log_reading.h"

#include <algorithm>
#include <set>
#include <utility>

#include "devices/stored_device.h"
#include "errors/advice.h"
#include "limits/check.h"
#include "logs/lines.h"
#include "logs/logged_launch.h"
#include "logs/messages.h"
#include "model/input.h"
#include "model/text.h"
#include "results/tally.h"

namespace launchcheck {
namespace {

std::string excerpt_of(std::string_view line) {
    constexpr std::size_t width = 200;
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    // Frameworks put their own context first, and CUDA's words last.
    return line.size() <= width ? std::string{line} : format("...{}", line.substr(line.size() - width));
}

void count_mention(std::vector<ExplainedError>& errors, const Mention& mention, std::string_view line,
                   std::uint64_t number) {
    auto known = std::ranges::find(errors, mention.error->code, &ExplainedError::code);
    if (known == errors.end()) {
        known = errors.insert(errors.end(), explained(mention));
        known->sightings = {0, number, excerpt_of(line)};
    }
    ++known->sightings->count;
    known->ambiguous = known->ambiguous && mention.ambiguous;
}

void count_message(std::vector<ExplainedMessage>& messages, ExplainedMessage message, std::string_view line,
                   std::uint64_t number) {
    constexpr std::size_t most_kept = 1000;  // Some names come from the log.
    const auto known = std::ranges::find_if(
        messages, [&](const auto& each) { return each.source == message.source && each.name == message.name; });
    if (known != messages.end()) {
        ++known->sightings->count;
    } else if (messages.size() < most_kept) {
        message.sightings = {1, number, excerpt_of(line)};
        messages.push_back(std::move(message));
    }
}

// Streams and ranks interleave, so a fault may stand after what it caused.
void point_to_fault(Explained& log) {
    std::set<std::uint64_t> faults;
    for (const auto& each : log.messages) {
        if (each.is_fault) faults.insert(each.sightings->first_line);
    }
    for (const auto& each : log.errors) {
        if (each.context_lost) faults.insert(each.sightings->first_line);
    }
    for (auto& each : log.messages) {
        if (!each.may_follow_fault) continue;
        each.notes.push_back(
            !faults.empty()
                ? format("{} is probably only the messenger: line {} reports a fault on the GPU. Mend that first.",
                         each.source, *faults.begin())
                : format("{} may be only the messenger. It also says this after an earlier kernel has faulted.",
                         each.source));
    }
}

std::vector<Finding> judge_logged(const LoggedLaunch& logged, const std::optional<Device>& given) {
    const auto device = given.value_or(named_device("sm_90"));
    // A log does not show the opt-in, and frameworks make it.
    const Kernel kernel{.symbol = logged.kernel, .max_dynamic_shared = device.shared_per_block_opt_in};
    auto findings = judge({logged.launch, kernel, device}).findings;
    for (auto& finding : findings) {
        if (given) break;
        finding.device.clear();
        finding.notes.emplace_back("The log names no GPU, so these are the widest limits of any. --device names one.");
    }
    return findings;
}

}  // namespace

Explained read_log(std::istream& log, const std::optional<Device>& device) {
    Explained result;
    Tally judged;
    std::string unfinished;  // The line before, if it may hold the start of an error's text.
    std::uint64_t unfinished_number = 0;
    for_each_line(log, [&](std::string_view as_written, std::uint64_t number) {
        if (number == 1) refuse_compressed(as_written);
        const auto before = std::exchange(unfinished, {});
        const bool is_worth_it = is_worth_reading(lower_case(as_written));
        if (!is_worth_it && before.empty()) return;
        const auto line = without_escapes(as_written);
        const auto mentions = errors_in(line);
        for (const auto& mention : mentions) count_mention(result.errors, mention, as_written, number);
        if (auto message = message_in(line)) count_message(result.messages, std::move(*message), as_written, number);
        if (const auto* error = mentions.empty() && !before.empty() ? error_across(before, line) : nullptr) {
            count_mention(result.errors, {error}, before, unfinished_number);
        } else if (mentions.empty() && is_worth_it) {
            unfinished = line;
            unfinished_number = number;
        }

        const auto launch = launch_in(line);
        auto findings = launch ? judge_logged(*launch, device) : std::vector<Finding>{};
        if (const auto breach = breach_in(line)) findings.push_back(*breach);
        for (auto& finding : findings) {
            if (mentions.size() == 1) finding.cuda_error = mentions.front().error->name();
            finding.notes.push_back(format("The numbers are from line {}.", number));
            judged.add(finding);
        }
    });
    point_to_fault(result);
    result.findings = std::move(judged).result().findings;
    return result;
}

}  // namespace launchcheck
