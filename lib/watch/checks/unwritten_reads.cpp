#include "watch/checks/unwritten_reads.h"

#include <algorithm>

#include "model/symbol.h"
#include "watch/checks/earlier_work.h"
#include "watch/checks/snapshots.h"

namespace launchcheck {
namespace {

// Each takes a dry run that follows all values.
struct Searches {
    std::atomic<int> left = 8;
};

void add_site(Finding& finding, std::string text, const Site& site) {
    if (const auto place = site.python ? site.python : site.location())
        finding.related.push_back({std::move(text), place});
}

}  // namespace

void UnwrittenReads::report_short(const ShortLaunch& launch, const Work& reader, const Touch& read) const {
    const auto& precedent = *launch.work.precedent;
    auto outcome = explain_undone(precedent.snapshot, *precedent.footprint.undone);
    step_.allowance.charge_run(outcome.steps);
    const auto name = read.access ? demangled(read.access->symbol) : "";
    add_site(outcome.findings.front(),
             text("{} reads the bytes that were left unwritten here.", read.access ? base_name(name) : "A copy"),
             step_.reporter.locate()(reader.trace ? reader.trace : step_.state.tracer.here(), name));
    step_.reporter.report(std::move(outcome.findings), {}, launch.work.trace);
}

// Only the first read of a short launch's bytes is judged.
bool UnwrittenReads::reads_undone(const Work& work) {
    for (const auto& read : work.touches) {
        const auto is_read = [&](const Touch& end) {
            return read.deed != Deed::writes && read.bytes.overlaps(end.bytes);
        };
        std::unique_lock lock{mutex_};
        const auto found = std::ranges::find_if(
            short_, [&](const ShortLaunch& each) { return std::ranges::any_of(each.undone, is_read); });
        if (found == short_.end()) continue;
        const auto launch = std::move(*found);
        short_.erase(found);
        has_short_ = !short_.empty();
        lock.unlock();

        const auto& given = launch.work;
        const auto is_a_repeat = [&](const LoggedLaunch& other) {
            return other.handle == given.handle && other.launch.grid == given.launch.grid &&
                   other.launch.block == given.launch.block && given.arguments.has_same_values(other.arguments);
        };
        const auto bytes = std::ranges::find_if(launch.undone, is_read)->bytes;
        const auto left = never_written(step_, work, bytes, {.passes_over = is_a_repeat});
        if (!left || left->buffer.born > given.at.moment) continue;
        report_short(launch, work, read);
        return true;
    }
    return false;
}

bool UnwrittenReads::reads_unwritten(const Work& work, const Stretch& stretch) const {
    auto& searches = work.record->notes.get<Searches>().left;
    if (stretch.deed == Deed::writes || searches <= 0) return false;
    const auto left = never_written(step_, work, reach_of(stretch, work.arguments));
    if (!left) return false;
    --searches;
    auto outcome = dry_run_again(step_, work.precedent->snapshot, work.arguments,
                                 [&](const Snapshot& snapshot) { return find_unwritten_read(snapshot, *left); });
    if (!outcome || outcome->findings.empty() || !step_.state.order.is_followed(work.at.stream) ||
        may_be_ordered_by_flags(step_, work.at.moment, &work.record->kernel))
        return false;
    auto& finding = outcome->findings.front();
    const auto& locate = step_.reporter.locate();
    if (left->filled)
        add_site(finding, text("Only the first {} were filled, here.", counted(*left->filled, "byte")),
                 locate(left->filled_at, ""));
    add_site(finding, "The buffer was allocated here.", locate(left->buffer.trace, ""));
    step_.reporter.report(std::move(outcome->findings), {}, work.trace);
    return true;
}

void UnwrittenReads::keep_if_short(const Work& work) {
    constexpr std::size_t most_kept = 64;
    const auto& undone = work.precedent->footprint.undone;
    if (!undone || work.node) return;
    ShortLaunch launch{work, ends_of(undone->stretch, "", work.arguments, step_.state.memory)};
    if (launch.undone.empty()) return;
    const std::scoped_lock lock{mutex_};
    std::erase_if(short_, [&](const ShortLaunch& each) {
        return each.undone.front().bytes.base == launch.undone.front().bytes.base;
    });
    short_.push_front(std::move(launch));
    if (short_.size() > most_kept) short_.pop_back();
    has_short_ = true;
}

void UnwrittenReads::judge(const Work& work) {
    if ((has_short_ && reads_undone(work)) || !work.precedent) return;
    for (const auto& stretch : work.precedent->footprint.stretches) {
        if (reads_unwritten(work, stretch)) return;
    }
    keep_if_short(work);
}

}  // namespace launchcheck
