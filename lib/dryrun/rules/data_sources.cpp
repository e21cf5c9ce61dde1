// Names the element of the launch's data that led a thread to a bad access.
//
// A value may come to an address through shared memory, a shuffle or a loop's bound, so it is not traced forwards.
// The witness's block is run again with some of the elements that it read made unknown, and halving finds one
// without which the access is gone.

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <span>
#include <vector>

#include "dryrun/rules/rules.h"
#include "ptx/dependence.h"

namespace launchcheck::ptx {
namespace {

struct Element {
    const Area* area = nullptr;
    std::int64_t offset = 0;
    Type type;
    std::uint32_t load = 0;

    Bits address() const { return area->base + offset; }
};

// Whether a run still has the witness's access, and if so whether it is sure to happen.
enum class Sighting : std::uint8_t { none, unsure, sure };

class WitnessSeeker : public Observer {
public:
    WitnessSeeker(Machine& machine, const Witness& witness) : machine_{machine}, witness_{witness} {}

    void access(const Access& access) override {
        const auto& actor = access.actor;
        if (sighting == Sighting::sure) return;
        const auto& instruction = machine_.program.code[actor.instruction];
        const auto is_witness = [&](unsigned lane) {
            return static_cast<Bits>(witness_.offset) - access.offsets[lane] < access.bytes &&
                   thread_of(machine_.scene, actor, lane) == witness_.thread;
        };
        if ((actor.instruction == witness_.instruction || actor.place == witness_.instruction) &&
            lanes_where(actor.lanes, is_witness) != 0) {
            sighting = actor.is_sure() ? Sighting::sure : Sighting::unsure;
            if (actor.is_sure()) machine_.last_step = 0;
        } else if (instruction.gives_steering_data() && access.area->data && !machine_.global.hides()) {
            keep(access, instruction);
        }
    }

    Sighting sighting = Sighting::none;
    std::vector<Element> read;  // Before the witness's access, in that order. Some come several times.

private:
    void keep(const Access& access, const Instruction& load) {
        const auto inside = access.inside();
        const auto type = load.op == Op::copy ? Type{32} : load.form.type;
        const std::int64_t size = type.bits / 8;
        for_each_lane(access.is_uniform ? inside & -inside : inside, [&](unsigned lane) {
            for (std::int64_t skipped = 0; skipped < access.bytes && size <= 8; skipped += size) {
                const Element element{access.area, access.offsets[lane] + skipped, type, access.actor.instruction};
                if (!machine_.global.is_overlaid(element.address())) read.push_back(element);
            }
        });
    }

    Machine& machine_;
    const Witness& witness_;
};

class Search {
public:
    Search(Machine& machine, const Witness& witness, std::uint64_t most_steps)
        : machine_{machine}, witness_{witness}, most_steps_{most_steps} {}

    // What comes through shared or local memory may be any element.
    bool may_be_index(const Element& element) const {
        return std::ranges::any_of(index_loads_, [&](std::uint32_t load) {
            const auto space = machine_.program.code[load].space;
            return load == element.load || (space != Space::global && space != Space::constant);
        });
    }

    // The first element without which the access is seen less well than `still`.
    std::optional<Element> source(Sighting still) {
        std::span<const Element> suspects = elements_;
        if (suspects.empty() || run_without(suspects).sighting >= still) return std::nullopt;
        while (suspects.size() > 1 && machine_.steps < last_step_) {
            const auto half = suspects.size() / 2;
            suspects =
                run_without(suspects.first(half)).sighting < still ? suspects.first(half) : suspects.subspan(half);
        }
        return suspects.size() == 1 && run_without(suspects).sighting < still ? std::optional{suspects[0]}
                                                                              : std::nullopt;
    }

private:
    WitnessSeeker run_without(std::span<const Element> elements) {
        std::vector<Bits> hidden;
        std::ranges::transform(elements, std::back_inserter(hidden), &Element::address);
        machine_.global.hide(std::move(hidden));
        WitnessSeeker seeker{machine_, witness_};
        const std::array<Observer*, 1> observers{&seeker};
        run_block(machine_, {witness_.thread.block, observers, most_steps_, Depth::values});
        machine_.global.hide({});
        return seeker;
    }

    // Indices first, and among those and the others the latest first.
    std::vector<Element> elements_read() {
        const auto seeker = run_without({});
        std::vector<Element> elements;
        std::set<Bits> seen;
        for (const auto& each : seeker.read | std::views::reverse) {
            if (seeker.sighting == Sighting::sure && seen.insert(each.address()).second) elements.push_back(each);
        }
        std::ranges::stable_partition(elements, [&](const Element& each) { return may_be_index(each); });
        return elements;
    }

    Machine& machine_;
    const Witness& witness_;
    std::uint64_t most_steps_;
    std::uint64_t last_step_ = machine_.steps + 4 * most_steps_;
    std::set<std::uint32_t> index_loads_ = loads_behind_address(machine_.program, witness_.instruction);
    std::vector<Element> elements_ = elements_read();
};

std::string name_of(const Element& element, const Areas& areas) {
    const auto& area = *element.area;
    if (const auto name = area.array ? area.array->element_at(element.address()) : std::nullopt) return *name;
    const auto index = element.offset / (element.type.bits / 8);
    return area.variable ? format("`{}[{}]`", area.variable->name, index)
                         : format("element {} of {}", index, areas.name_of(area));
}

// A load's own type seldom tells the sign, and -1 says more than 4294967295.
std::string value_of(const Element& element, Bits bits) {
    auto type = element.type;
    const auto* array = element.area->array;
    if (type.is_float || (array && array->type.kind == NumberKind::floating)) {
        if (type.bits == 32) return format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
        return type.bits == 64 ? format("{}", std::bit_cast<double>(bits)) : format("{:#x}", bits);
    }
    type.is_signed = array ? array->type_name.starts_with("int") : type.is_signed || type.bits >= 32;
    return type.is_signed ? format("{}", static_cast<std::int64_t>(extended(bits, type))) : format("{}", bits);
}

// A kernel may reach many buffers from one pointer, by a table of their distances in bytes or in elements.
bool is_distance(const Scene& scene, const Witness& witness, Bits number) {
    constexpr Bits widest_element = 16;
    const auto target = scene.find_allocation(witness.buffer.base + witness.offset);
    if (!target || !witness.pointer || target->base == witness.buffer.base) return false;
    // A pool puts the next tensor just where an index that is one too large leads.
    if (witness.excess > 0 && witness.excess <= witness.bytes) return false;
    const auto pointer = Arguments{{}, scene.arguments}.word_at(*witness.pointer).value_or(0);
    for (Bits element = 1; element <= widest_element; element *= 2) {
        if (pointer + number * element == target->base) return true;
    }
    return false;
}

}  // namespace

std::optional<SourceElement> data_source_of(Machine& machine, const Witness& witness, std::uint64_t most_steps) {
    Search search{machine, witness, most_steps};
    auto element = search.source(Sighting::unsure);
    const bool is_index = element && search.may_be_index(*element);
    if (!element) element = search.source(Sighting::sure);
    if (!element) return std::nullopt;
    const auto bits = machine.global.original(*element->area, element->offset, element->type.bits / 8);
    if (!bits) return std::nullopt;
    const auto name = name_of(*element, machine.areas);
    if (witness.buffer.holds(*bits)) return {{format("The pointer comes from {}, which is {:#x}.", name, *bits)}};
    return {{format("{} {}, which is {}.", is_index ? "The index comes from" : "The thread gets that far because of",
                    name, value_of(*element, *bits)),
             is_index, element->type.bits == 64 && is_distance(machine.scene, witness, *bits)}};
}

}  // namespace launchcheck::ptx
