// mbarrier: a wait that can never end, or a phase that ends before its bytes have come.

#include <tuple>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

constexpr std::string_view bytes_fix =
    "Give expect_tx the bytes of all copies that signal this phase. A tensor copy counts its whole box, also where "
    "that is clipped, and a multicast counts in each block that it reaches.";

class MemoryBarrierRule : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void begin(std::span<const Dim3> /*blocks*/) override { is_settled_ = mistake.has_value(); }

    void too_many_bytes(const ExcessBytes& excess) override {
        if (is_settled_ || machine.has_lost_threads()) return;
        is_settled_ = true;
        auto finding = advised(
            rule::mbarrier,
            format("phase {} of {} expects {}, but copies send it at least {}", excess.phase,
                   name_of(excess.barrier, machine.areas), counted(excess.expected, "byte"), excess.sent),
            "The phase can end before all bytes have come, so that threads read a stage that is still being filled. A "
            "later phase may then never end.",
            std::string{bytes_fix});
        finding.measure = {excess.sent, excess.expected, Unit::bytes};
        report_at(excess.actor, std::move(finding));
    }

    // Most waits only follow from one. That is a wait for bytes, or else one with a stale parity, or else one for a
    // phase that some have arrived at.
    void endless_wait(const Actor& actor, const MemoryBarrier& barrier, Time phases_seen) override {
        const bool lacks_bytes = barrier.pending <= 0;
        const bool is_stale = phases_seen < barrier.phase();
        const std::tuple rank{lacks_bytes, is_stale, barrier.pending < barrier.expected};
        if (is_settled_ || (mistake && rank <= rank_)) return;
        rank_ = rank;
        const auto witness = witness_of(actor, first_of(actor.lanes));
        const auto message = format("{} waits for ever for phase {} of {}", to_text(witness.thread), barrier.phase(),
                                    name_of(barrier, machine.areas));
        report_at(actor, lacks_bytes ? advised(rule::mbarrier, message,
                                               format("The phase expects {}, and copies have sent it {}.",
                                                      counted(barrier.bytes_expected, "byte"), barrier.bytes_come),
                                               std::string{bytes_fix})
                         : is_stale  ? with_stale_parity(message, barrier, phases_seen)
                                     : lacking_arrivals(message, barrier));
    }

private:
    // Pallas itself counts the bytes and keeps the parity.
    void report_at(const Actor& actor, Finding finding) {
        if (scene.language == Language::pallas)
            finding.fix = {
                "Count each copy and each plgpu.barrier_arrive() of a phase in the barrier's num_arrivals, and call "
                "plgpu.barrier_wait() once for each phase."};
        add_caller(finding, actor.place);
        report(witness_of(actor, first_of(actor.lanes)), std::move(finding));
    }

    static Finding with_stale_parity(const std::string& message, const MemoryBarrier& barrier, Time phases_seen) {
        return advised(
            rule::mbarrier, message,
            format("The phase that this thread has not yet waited for is {}, whose parity is {}. It waits with "
                   "the parity {}.",
                   phases_seen, phases_seen % 2, barrier.phase() % 2),
            "Flip the parity each time that the stages come round, as in (iteration / stages) % 2.");
    }

    static Finding lacking_arrivals(const std::string& message, const MemoryBarrier& barrier) {
        return advised(
            rule::mbarrier, message,
            format("The phase has {} of its {}, and all other threads wait or have exited.",
                   barrier.expected - barrier.pending, counted(barrier.expected, "arrival")),
            barrier.pending < barrier.expected
                ? "Initialise the mbarrier with the number of threads that arrive, or let the others arrive too."
                : "See that some thread arrives in this phase, and that the wait has the right parity. A "
                  "producer's first wait for a free stage has the parity 1.");
    }

    bool is_settled_ = false;
    std::tuple<bool, bool, bool> rank_;
};

}  // namespace

std::string name_of(const MemoryBarrier& barrier, const Areas& areas) {
    const auto& area = areas[areas.shared_from(barrier.address - shared_base)];
    if (area.size == 8) return format("the mbarrier {}", areas.name_of(area));
    return format("the mbarrier at byte {} of {}", barrier.address - area.base, areas.name_of(area));
}

Rule mbarrier(Machine& machine) { return std::make_unique<MemoryBarrierRule>(machine); }

}  // namespace launchcheck::ptx
