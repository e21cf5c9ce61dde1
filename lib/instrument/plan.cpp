#include "instrument/plan.h"

#include <algorithm>

#include "instrument/provenance.h"
#include "model/input.h"

namespace launchcheck::ptx {
namespace {

template <class Value>
std::uint32_t number_for(const Value& value, std::map<Value, std::uint32_t>& numbers, std::vector<Value>& values) {
    const auto [entry, is_new] = numbers.try_emplace(value, to_dimension(values.size()));
    if (is_new) values.push_back(value);
    return entry->second;
}

bool is_in_module(const Variable& variable) {
    return variable.space == Space::global || variable.space == Space::constant;
}

class Planner {
public:
    explicit Planner(const Listing& listing) : listing_{listing} {}

    Plan plan() && {
        for (std::uint32_t i = 0; i < program_.variables.size(); ++i) {
            if (is_in_module(program_.variables[i])) plan_.variables.push_back(origin_of({i}));
        }
        for (const auto& instruction : program_.code) look_at(instruction);
        if (plan_.checks.size() >> check_bits != 0 || plan_.origins.size() >= BufferNote::no_origin)
            throw InputError{"it has too many pointers"};
        return std::move(plan_);
    }

private:
    Space space_of(Root root) const {
        const bool is_argument = root.variable == 0 && root.offset != nowhere;
        return is_argument || is_in_module(program_.variables[root.variable]) ? Space::global
                                                                              : program_.variables[root.variable].space;
    }
    bool is_global(Root root) const { return space_of(root) == Space::global; }
    bool is_elsewhere(const Roots& way) const {
        return !std::ranges::all_of(way, [&](Root root) { return is_global(root); });
    }

    std::uint32_t origin_of(Root root) {
        const auto [entry, is_new] = origins_.try_emplace(root, to_dimension(plan_.origins.size()));
        if (!is_new) return entry->second;
        auto& origin = plan_.origins.emplace_back(Origin{.offset = root.offset});
        if (root.variable != 0) {
            origin.variable = program_.variables[root.variable];
            return entry->second;
        }
        const auto& parameters = program_.parameters;
        const auto holder = std::ranges::find_if(parameters, [&](Parameter each) {
            return root.offset >= each.offset && std::uint64_t{root.offset} + 8 <= each.offset + each.size;
        });
        if (holder == parameters.end()) throw InputError{"it reads past one of its parameters"};
        origin.word = {to_dimension(holder - parameters.begin()), root.offset - holder->offset, holder->size};
        return entry->second;
    }

    std::vector<std::uint32_t> origins_of(const Roots& roots) {
        std::vector<std::uint32_t> origins;
        for (const auto root : roots) {
            if (is_global(root)) origins.push_back(origin_of(root));
        }
        return origins;
    }

    std::uint32_t range_for(const Roots& way, const Provenance& address, std::uint32_t bytes) {
        Range range{origins_of(way), origins_of(address.subtracted), {}, bytes, address.goes_back};
        for (const auto& [root, factor] : address.scaled) {
            if (is_global(root)) range.scaled.emplace_back(origin_of(root), factor);
        }
        range.subtracts_from_data = address.is_data && !range.subtracted.empty();
        range.has_others = address.ways.size() > 1;
        return number_for(range, ranges_, plan_.ranges);
    }

    void note_store(const Instruction& unchecked) {
        if (unchecked.op == Op::unseen_call || (unchecked.has(trait::writes) && unchecked.space != Space::shared))
            plan_.has_unchecked_store = true;
    }

    void leave_unchecked(const Instruction& instruction, Reason cause) {
        note_store(instruction);
        if (plan_.unchecked) return;
        plan_.unchecked = {cause, instruction.location, listing_.statements[program_.index_of(instruction)].opcode};
    }

    // The dry run follows an index that does not come from data, at no cost on the GPU.
    std::optional<AccessCheck> shared_check(const Provenance& address, Space space, std::uint32_t bytes) {
        if (!address.is_data || address.ways.size() != 1 || address.subtracts_unknown) return std::nullopt;
        auto roots = *address.ways.begin();
        std::erase_if(roots, [&](Root root) { return root.variable == 0; });
        const auto is_shared = [&](Root root) { return space_of(root) == Space::shared; };
        if (roots.size() != 1 || !is_shared(*roots.begin()) || std::ranges::count_if(address.roots, is_shared) != 1 ||
            std::ranges::any_of(address.subtracted, is_shared))
            return std::nullopt;
        return AccessCheck{{}, origin_of(*roots.begin()), bytes, space == Space::generic};
    }

    std::optional<AccessCheck> check_for(const Instruction& instruction, const Provenance& address, Space space,
                                         const CheckedAccess& access) {
        const auto& ways = address.ways;
        const auto lies_elsewhere = [&](const Roots& way) { return is_elsewhere(way); };
        if (space == Space::shared || (!ways.empty() && std::ranges::all_of(ways, lies_elsewhere)))
            return shared_check(address, space, access.needed);
        // A number of bytes from memory may be the distance to another buffer, unless it is the index of a byte.
        const bool may_lead_away = address.subtracts_unknown || (address.adds_unknown && access.bytes > 1);
        if (address.roots.empty() || ways.contains({}) || may_lead_away) {
            if (!address.is_workspace) leave_unchecked(instruction, Reason::gpu_pointer_from_memory);
            return std::nullopt;
        }
        AccessCheck check{.allows_non_global = space == Space::generic && is_elsewhere(address.roots)};
        for (const auto& way : ways) {
            if (!is_elsewhere(way)) check.ranges.push_back(range_for(way, address, access.needed));
        }
        return check.ranges.empty() ? std::nullopt : std::optional{check};
    }

    // A bad read is given 0, so code that reads a whole word for a byte in it must pass, however it takes that byte
    // out. A copy may say how many of its bytes it reads.
    std::uint32_t bytes_needed(const Instruction& instruction) const {
        if (instruction.op != Op::copy)
            return instruction.op == Op::store || instruction.bytes > 4 ? instruction.needed : 1;
        const auto size = copied_size(program_, instruction);
        if (!size || size.bits == 1) return instruction.bytes;
        if (size.is_register()) return 1;
        return std::min<std::uint32_t>(to_dimension(program_.constants[size.index].number.value_or(0)),
                                       instruction.bytes);
    }

    void look_at_access(const Instruction& instruction) {
        const bool is_copy = instruction.op == Op::copy;
        const auto space = is_copy ? instruction.source_space : instruction.space;
        auto sources = program_.sources_of(instruction);
        if (is_copy) sources = sources.subspan(std::min<std::size_t>(2, sources.size()));
        if (space == Space::local || space == Space::passed) return;
        const auto offset = sources.size() >= 2 ? number_of(program_, sources[1]) : std::nullopt;
        if (!offset) throw InputError{"its PTX has an address that we cannot read"};
        const auto address = provenances_.of_address(sources[0], sources[1]);
        CheckedAccess access{.location = instruction.location,
                             .first_operand = instruction.first_operand,
                             .offset = *offset,
                             .bytes = instruction.bytes,
                             .needed = bytes_needed(instruction),
                             .element = is_copy ? 0U : instruction.bytes / instruction.elements,
                             .writes = instruction.op == Op::store || instruction.op == Op::atomic,
                             .is_from_data = address.is_data};
        const auto check = access.needed == 0 ? std::nullopt : check_for(instruction, address, space, access);
        if (!check || (space == Space::shared && instruction.reaches_cluster)) return;
        access.check = number_for(*check, checks_, plan_.checks);
        plan_.accesses.emplace(program_.index_of(instruction), access);
    }

    bool may_be_global(const Instruction& instruction) const {
        if (!instruction.has(trait::access) || instruction.space != Space::generic)
            return instruction.space == Space::global || instruction.source_space == Space::global;
        return !is_elsewhere(provenances_.of(program_.sources_of(instruction).front()).roots);
    }

    void look_at(const Instruction& instruction) {
        const auto op = instruction.op;
        if (op == Op::load || op == Op::store || op == Op::atomic || op == Op::copy) return look_at_access(instruction);
        if (op == Op::unseen_call || op == Op::unmodelled) note_store(instruction);
        if ((op == Op::matrix_tile || op == Op::bulk_copy || op == Op::unmodelled) && may_be_global(instruction))
            leave_unchecked(instruction, Reason::gpu_instruction);
    }

    const Listing& listing_;
    const Program& program_ = listing_.program;
    const Provenances provenances_{program_};
    Plan plan_;
    std::map<Root, std::uint32_t> origins_;
    std::map<Range, std::uint32_t> ranges_;
    std::map<AccessCheck, std::uint32_t> checks_;
};

}  // namespace

Operand copied_size(const Program& program, const Instruction& copy) {
    constexpr std::size_t position = 5;
    const auto sources = program.sources_of(copy);
    // A cache policy has 64 bits.
    return sources.size() > position && sources[position].bits != 64 ? sources[position] : Operand{};
}

Plan plan_checks(const Listing& listing) { return Planner{listing}.plan(); }

}  // namespace launchcheck::ptx
