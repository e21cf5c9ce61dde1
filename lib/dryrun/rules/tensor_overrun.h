#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// Accesses outside a framework's tensor. A pool packs its tensors closely, so most of those land in a neighbour or in
// the tensor's padding. Of several, the witness is the worst: a write before a read.
class TensorOverrun : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override;
    void conclude(std::uint64_t most_steps) override;

    // What one line of the kernel does outside one tensor.
    struct Stray {
        const Area* area = nullptr;
        std::uint32_t place = 0;
        Witness witness;
        bool is_in_no_buffer = false;
        bool runs_over_edge = false;
        bool is_in_padding = true;
        bool may_be_meant = false;  // For another tensor.
        bool has_effect = false;    // It writes, or the value that it reads is seen to go somewhere.

        bool is_harmless() const { return is_in_padding && !has_effect; }
        bool is_in_another() const { return !is_in_padding && !is_in_no_buffer && !runs_over_edge; }
        bool is_certain() const { return is_in_another() ? has_effect && !may_be_meant : !is_harmless(); }
    };

private:
    Stray& stray_for(const Access& access, unsigned lane);
    void follow_reads(std::uint64_t most_steps);

    std::vector<Stray> strays_;
    std::set<const Area*> used_in_bounds_;
    const Area* last_in_bounds_ = nullptr;
};

}  // namespace launchcheck::ptx
