// The one entry to the rules, for a live launch and for one that was typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "errors/errors.h"
#include "limits/table.h"
#include "model/answers.h"
#include "model/facts.h"
#include "model/finding.h"
#include "model/report.h"

namespace launchcheck {

// The launch that a finding is about, as far as it is known.
struct About {
    std::string symbol;
    std::optional<Launch> launch;
    const Device* device = nullptr;
};

// Gives a finding its kernel, launch and device.
void attribute(Finding& finding, const About& about);

struct Judgement {
    std::vector<Finding> findings;         // The root cause first. They have no site and no CUDA error yet.
    std::vector<std::string> blind_spots;  // The rules that lacked a fact.
    std::optional<int> refusal;            // The code that the driver would return.
    bool refusal_awaits_instantiation = false;
};

Judgement judge(const LaunchFacts& facts);

// For a launch that is not made: its findings also say what the driver would return.
Judgement predicted(const LaunchFacts& facts);

// The same as a report, with the launch's occupancy.
Report predict(const LaunchFacts& facts);

// Adds to a launch's findings what CUDA returned for it.
void add_result(std::vector<Finding>& findings, CudaError result);

// Whether a broken launch rule can be why CUDA returned this.
bool rules_can_cause(CudaError result);

// local-memory, for a stack limit that CUDA refused. Nothing, if its size is not why.
std::optional<Finding> stack_limit_finding(std::uint64_t bytes, const Device& device,
                                           const std::optional<LocalRoom>& room);

// Every rule, with what the manual says of it.
const std::vector<RuleSummary>& rule_summaries();

// The finding for a refusal that no rule explains.
Finding unexplained_refusal(CudaError result);

}  // namespace launchcheck
