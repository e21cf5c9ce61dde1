#include "watch/checks/start_check.h"

#include <vector>

#include "check/check.h"
#include "driver/start_facts.h"
#include "rules/calls.h"

namespace launchcheck {

void StartCheck::on(const event::StartFailed& failed) {
    if (has_failed.exchange(true)) return;
    const auto driver = Driver::loaded();
    auto facts = gather_start_facts(driver ? &*driver : nullptr, failed.error);
    facts.runtime_version = failed.runtime_version;
    // It has no site: whichever call comes first, the cause is the same.
    journal.add({start_finding(facts)});
    journal.add_blind_spot(text("CUDA could not start, so no kernel could run: {} returned {}", failed.name,
                                error_name_and_text(failed.error)));
}

bool StartCheck::on(const event::Failure& failure) {
    // A runtime that finds no driver has made no call to one, so its own error is the first sign.
    if (failure.error.code == error::insufficient_driver && !Driver::loaded()) on(event::StartFailed{failure});
    return has_failed && !state.start;
}

bool StartCheck::on(const event::LaunchRefused& refused) {
    if (!on(static_cast<const event::Failure&>(refused))) return false;
    std::vector findings{launch_without_start()};
    add_result(findings, refused.error);
    reporter.report(findings, {refused.symbol, refused.attempt.call.launch});
    return true;
}

}  // namespace launchcheck
