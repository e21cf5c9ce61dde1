// The rules of a dry run. Each has a source file of its name, with its observer and the words of its finding.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dryrun/dry_run.h"
#include "dryrun/engine/engine.h"
#include "model/catalogue.h"
#include "model/terms.h"
#include "model/text.h"

namespace launchcheck::ptx {

// Watches the chosen blocks for one rule.
class RuleObserver : public Observer {
public:
    explicit RuleObserver(Machine& its_machine) : machine{its_machine} {}

    // After the last block. It may run more blocks, with these steps for each.
    virtual void conclude(std::uint64_t /*most_steps*/) {}

    std::optional<Mistake> mistake;
    std::uint32_t unknown_branch = nowhere;  // The place of a branch on data that decides whether there is a mistake.
    std::optional<Gap> gap;                  // Why the rule could not judge the bounds of some accesses.

protected:
    Witness witness_of(const Actor& actor, unsigned lane) const;
    Witness witness_of(const Access& access, unsigned lane, Witness::Kind kind = Witness::Kind::other) const;
    void report(const Witness& witness, Finding finding);

    // For instructions that are mostly written in a small function of their own, whose line tells little.
    void add_caller(Finding& finding, std::uint32_t place) const;

    // Only what is sure to happen is a witness. For anything else, the branch is noted.
    bool is_sure(const Actor& actor) {
        if (unknown_branch == nowhere) unknown_branch = actor.unknown_branch;
        return actor.is_sure();
    }

    Machine& machine;
    const Scene& scene = machine.scene;
    const Terms& terms = terms_of(scene.language);
};

using Rule = std::unique_ptr<RuleObserver>;

Rule buffer_overrun(Machine& machine);
Rule divergent_barrier(Machine& machine);
Rule element_type(Machine& machine);  // In argument_type.cpp.
Rule endless_loop(Machine& machine);
Rule grid_too_small(Machine& machine, std::optional<Undone>& undone);
Rule index_overflow(Machine& machine);
Rule mbarrier(Machine& machine);
Rule misaligned_access(Machine& machine);
Rule shared_block_index(Machine& machine);
Rule shared_overrun(Machine& machine);
Rule tensor_layout(Machine& machine);
Rule uninitialized_read(Machine& machine);
Rule unwritten_buffer_read(Machine& machine, const Unwritten& unwritten);  // In uninitialized_read.cpp.
Rule warp_mask(Machine& machine);

// These two need no dry run. The first wrong scalar stands for all.
std::optional<Finding> wrong_scalars(const Scene& scene, std::span<const GivenScalar> scalars);
std::optional<Finding> unused_dimension(const AxisUse& use, const Launch& launch, Language language);

// The words for a bad access, which an instrumented kernel may have seen too.
Finding buffer_overrun_finding(const Witness& witness, const Scene& scene);
Finding shared_overrun_finding(const Witness& witness, const Scene& scene);
Finding misaligned_finding(const Witness& witness);
std::string overrun_fix(const Witness& witness, const Scene& scene);
// For an overrun that the launch's data leads to.
void word_as_from_data(Finding& finding, const Witness& witness, const Scene& scene, bool is_by_index);

// The element of the launch's data that is behind an access.
struct SourceElement {
    std::string note;          // "The index comes from `ids[3]`, which is 37."
    bool is_index = false;     // Rather than a count, or the like.
    bool is_distance = false;  // From the access's pointer to the start of another buffer, which is then meant.
};

// Nothing if no one element is. It runs blocks again.
std::optional<SourceElement> data_source_of(Machine& machine, const Witness& witness, std::uint64_t most_steps);

// For a grid that lacks a block or more. `is_exchanged` tells that it would be right with its x and y exchanged.
Finding undone_finding(const Undone& undone, const Scene& scene, bool is_exchanged);

// `filled` counts the bytes at the buffer's start that were written. `is_count` says that an argument has that value.
Finding unwritten_buffer_finding(const Witness& witness, std::uint64_t filled, bool is_count);
// Adds what any finding takes from its witness: the place, the severity and an array's type.
Finding with_witness(Finding finding, const Witness& witness);

// "the mbarrier at byte 8 of `full`".
std::string name_of(const MemoryBarrier& barrier, const Areas& areas);

// "thread (1, 0, 0) of block (0, 0, 0) reads byte 4 of `tile`".
std::string access_text(const Witness& witness);

// The arguments that are no floats. A pointer among them does no harm, since it is far larger than any size.
std::vector<std::uint64_t> integer_arguments(const Scene& scene);

// Whether the size is an argument, or the product of two, as for a matrix.
bool is_given_as_count(std::uint64_t size, const Scene& scene);

// Keeps the lowest and the highest access of each kind through each pointer argument. It looks only at the first and
// the last lane of a warp.
class FootprintRecorder : public Observer {
public:
    explicit FootprintRecorder(const Machine& machine) : machine_{machine} {}

    void access(const Access& access) override;

    std::vector<AccessRange> ranges() const;

    std::map<std::uint32_t, Reach> reaches;

private:
    struct End {
        Actor actor;  // With one lane.
        std::int64_t offset = 0;
        std::uint32_t bytes = 0;
    };
    struct Ends {
        const Area* area = nullptr;
        AccessKind kind{};
        bool is_after_wait = false;
        End lowest;
        End highest;
        bool may_follow_flag = false;  // That may order them in place of the wait.
    };

    const Machine& machine_;
    std::vector<Ends> all_;
};

}  // namespace launchcheck::ptx
