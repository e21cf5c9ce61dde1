// buffer-overrun: an access lies outside the allocation, tensor or variable that its pointer came from. A pool packs
// its tensors closely, so most overruns of a tensor land in a neighbour or in the tensor's padding.

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "dryrun/rules/rules.h"
#include "model/symbol.h"
#include "ptx/dependence.h"

namespace launchcheck::ptx {
namespace {

// PyTorch and CuPy round each tensor up to this.
constexpr std::uint64_t pool_granule = 512;

// What one line of the kernel does outside one buffer.
struct Stray {
    const Area* area = nullptr;
    std::uint32_t place = 0;
    Witness witness;
    bool is_in_no_buffer = false;
    bool runs_over_edge = false;
    bool is_in_padding = true;
    bool may_be_meant = false;  // For another buffer.
    bool has_effect = false;    // A write, or a read whose value is seen to go somewhere.
    std::optional<TensorMap> map;

    bool is_harmless() const { return is_in_padding && !has_effect; }
    bool is_in_another() const { return !is_in_padding && !is_in_no_buffer && !runs_over_edge; }
    bool is_certain() const { return is_in_another() ? has_effect && !may_be_meant : !is_harmless(); }
};

bool is_from(const Stray& stray, const Program& program, const Area* area, std::uint32_t place) {
    const auto& [one, other] = std::tie(program.code[stray.place], program.code[place]);
    const auto& [here, there] = std::tie(program.locations[one.location], program.locations[other.location]);
    return stray.area == area && one.op == other.op && here.file == there.file && here.line == there.line;
}

class StrayFollower : public Observer {
public:
    StrayFollower(const Program& program, std::vector<Stray>& strays) : program_{program}, strays_{strays} {}

    Lanes taint(const Access& read, Lanes /*unwritten*/) override {
        return read.area->is_tensor && read.actor.is_sure() ? read.outside : 0;
    }

    void use(const Use& use) override {
        const bool is_mask = program_.code[use.actor.instruction].has(trait::access);
        if (use.kind == Use::Kind::lost || (use.may_be_spare(program_) && !is_mask) || !use.actor.is_sure()) return;
        for (auto& stray : strays_) {
            if (is_from(stray, program_, use.taint.area, use.taint.actor.place)) stray.has_effect = true;
        }
    }

private:
    const Program& program_;
    std::vector<Stray>& strays_;
};

// Whether the pointer of an access in another buffer may be only a base for that one. The address then has the
// difference of two pointers in it, or an argument is the distance, in bytes or in elements.
bool may_be_meant(const Scene& scene, const Access& access, unsigned lane) {
    const auto& area = *access.area;
    const auto target = scene.find_allocation(area.base + access.offsets[lane]);
    if (!target) return false;
    if (!area.argument || (access.origins & origin::distance) != 0) return true;
    const auto argument_at = [&](std::size_t offset, std::uint8_t bits) {
        Bits value = 0;
        std::memcpy(&value, &scene.arguments[offset], bits / 8);
        return extended(value, {bits, true});
    };
    const auto pointer = argument_at(*area.argument, 64);
    // In CUDA C++ a whole vector may be one element, as a float4 is.
    const auto largest_element =
        access.bytes / (scene.program.is_triton ? scene.program.code[access.actor.instruction].elements : 1);
    for (const auto bits : {std::uint8_t{32}, std::uint8_t{64}}) {
        for (std::size_t offset = 0; offset + bits / 8 <= scene.arguments.size(); offset += bits / 8) {
            for (Bits element = 1; element <= largest_element; element *= 2) {
                if (target->holds(pointer + argument_at(offset, bits) * element)) return true;
            }
        }
    }
    return false;
}

// The hardware clips a box to the map's sizes, so those are what is wrong.
void word_as_tensor_copy(Finding& finding, const TensorMap& map, Extent buffer) {
    finding.notes.insert(
        finding.notes.begin(),
        format("It is a tensor copy. Its map has the shape {} and begins at byte {}, so it ends at byte {}.",
               map.shape(), map.address - buffer.base, map.address - buffer.base + map.end_of(map.whole())));
    finding.fix = {
        "Give the tensor map the tensor's own sizes and strides. The hardware then clips each box to those."};
}

class BufferOverrun : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& area = *access.area;
        if (area.space == Space::shared || !access.actor.is_sure()) return;
        if (access.inside() != 0 && &area != last_in_bounds_) used_in_bounds_.insert(last_in_bounds_ = &area);
        const auto lanes = access.outside & ~access.wrapped;
        if (lanes == 0) return;
        auto& stray = stray_for(access, first_of(lanes));
        for_each_lane(lanes, [&](unsigned lane) {
            if (area.is_of_framework()) measure(stray, access.offsets[lane], access.bytes);
            const auto address = area.base + access.offsets[lane];
            if (stray.is_in_no_buffer ||
                (!area.is_made_up() && is_allocated(address) && is_allocated(address + access.bytes - 1)))
                return;
            stray.is_in_no_buffer = true;
            if (!area.is_of_framework()) stray.witness = witness_of(access, lane);
        });
    }

    // A pointer that is only a base for offsets may lie in any buffer.
    void conclude(std::uint64_t most_steps) override {
        std::erase_if(strays_, [&](const Stray& each) {
            const bool may_be_a_base = !each.is_in_no_buffer && !used_in_bounds_.contains(each.area);
            if (may_be_a_base && !gap) gap = {Reason::base_pointer, each.witness.location};
            return may_be_a_base;
        });
        if (strays_.empty()) return;
        if (std::ranges::none_of(strays_, &Stray::is_certain)) follow_reads(most_steps);
        // Outside all allocations the first access is the witness. Otherwise a write is worse than a read.
        const auto& worst = *std::ranges::max_element(strays_, {}, [](const Stray& each) {
            const bool is_wild = each.is_in_no_buffer && !each.area->is_of_framework();
            return std::array{each.is_certain(), !each.is_harmless(), is_wild, !is_wild && each.witness.writes};
        });
        auto witness = worst.witness;
        witness.is_certain = worst.is_certain();
        witness.kind = worst.area->is_made_up() ? Witness::Kind::variable_overrun
                       : worst.is_harmless()    ? Witness::Kind::padding_read
                       : worst.is_in_another()  ? Witness::Kind::buffer_overrun_into_another
                                                : Witness::Kind::buffer_overrun;
        report(witness, buffer_overrun_finding(witness, scene));
        if (worst.map) word_as_tensor_copy(mistake->finding, *worst.map, witness.buffer);
        if (!worst.is_harmless()) return;
        for (const auto& each : strays_) mistake->unused_reads.push_back(each.witness.location);
    }

private:
    Stray& stray_for(const Access& access, unsigned lane) {
        const auto found = std::ranges::find_if(strays_, [&](const Stray& each) {
            return each.witness.writes == access.writes &&
                   is_from(each, scene.program, access.area, access.actor.place);
        });
        if (found != strays_.end()) return *found;
        auto first = witness_of(access, lane);
        if (access.area->is_of_framework()) first.excess = 0;
        return strays_.emplace_back(Stray{.area = access.area,
                                          .place = access.actor.place,
                                          .witness = first,
                                          .is_in_padding = access.area->is_tensor,
                                          .may_be_meant = !access.map && may_be_meant(scene, access, lane),
                                          .has_effect = access.writes,
                                          .map = access.map ? std::optional{*access.map} : std::nullopt});
    }

    // A finding on a tensor tells how far it is overrun.
    static void measure(Stray& stray, std::int64_t begin, std::uint32_t bytes) {
        const auto size = stray.witness.size;
        const auto padded = static_cast<std::int64_t>(round_up(size, pool_granule));
        const auto end = static_cast<std::int64_t>(static_cast<Bits>(begin) + bytes);
        auto& excess = *stray.witness.excess;
        const auto past_end = static_cast<std::int64_t>(static_cast<Bits>(end) - size);
        if (stray.witness.offset < 0 ? begin < excess : begin >= 0 && past_end > excess)
            excess = begin < 0 ? begin : past_end;
        stray.is_in_padding = stray.is_in_padding && begin >= 0 && end <= padded;
        stray.runs_over_edge = stray.runs_over_edge || (begin <= size && end >= 0);
    }

    bool is_allocated(Bits address) {
        if (!last_found_.holds(address)) last_found_ = scene.find_allocation(address).value_or(Extent{});
        return last_found_.holds(address);
    }

    void follow_reads(std::uint64_t most_steps) {
        const auto first = std::ranges::find_if(strays_, [](const Stray& each) { return each.area->is_tensor; });
        if (first == strays_.end()) return;
        StrayFollower follower{scene.program, strays_};
        const std::array<Observer*, 1> observers{&follower};
        run_block(machine, {first->witness.thread.block, observers, most_steps, Depth::taints});
    }

    std::vector<Stray> strays_;
    std::set<const Area*> used_in_bounds_;
    const Area* last_in_bounds_ = nullptr;
    Extent last_found_;
};

// An index that is always 0 needs no check. The users of Triton and Pallas never see their threads.
std::vector<std::string> unchecked_indices(const BoundsCheck& check, const Scene& scene) {
    std::vector<std::string> names;
    for (const auto axis : axes) {
        if (check.unchecked.reads_block(axis) && scene.launch.grid[axis] > 1) {
            names.emplace_back(terms_of(scene.language).block_index(axis));
        } else if (check.unchecked.reads_thread(axis) && scene.launch.block[axis] > 1 &&
                   scene.language != Language::triton && scene.language != Language::pallas) {
            names.push_back(format("threadIdx.{}", letter(axis)));
        }
    }
    return names;
}

std::string mask_fix(const Witness& witness, const Scene& scene, const std::optional<BoundsCheck>& check) {
    const auto* call = witness.writes ? "tl.store" : "tl.load";
    if (check && check->follows_loop)
        return format(
            "Look at the bound of the loop around this {}, since its address advances with each iteration. A count "
            "such as n // size + 1 is one too many where size divides n: use tl.cdiv.",
            call);
    if (check && !check->exists) return format("Give this {} a mask.", call);
    const auto* otherwise = "look at the sizes and strides that the kernel is given";
    if (const auto names = check ? unchecked_indices(*check, scene) : std::vector<std::string>{}; !names.empty())
        return format("Give this {} a mask that covers {} too, or {}.", call, listed(names), otherwise);
    return format("See that the mask of this {} covers each dimension. If it does, {}.", call, otherwise);
}

// "double" for a parameter of the type "double const*".
std::string pointee_at(std::uint32_t offset, const Scene& scene) {
    const auto& program = scene.program;
    const auto types = parameter_types(scene.kernel);
    const std::size_t index =
        std::ranges::find(program.parameters, offset, &Parameter::offset) - program.parameters.begin();
    if (types.size() != program.parameters.size() || index >= types.size() || !types[index].ends_with('*')) return "";
    const auto type = replaced(types[index].substr(0, types[index].size() - 1), " const", "");
    return type == "void" ? "" : type;
}

Finding tensor_overrun(const Witness& witness, const Scene& scene) {
    const auto excess = *witness.excess;
    const auto* verb = witness.writes ? "writes" : "reads";
    auto finding = advised(
        rule::buffer_overrun,
        format("{} {} {} {} of {}, {}", base_name(scene.kernel), verb,
               counted(excess < 0 ? -static_cast<std::uint64_t>(excess) : excess, "byte"),
               excess < 0 ? "before the start" : "past the end", witness.memory,
               witness.array ? witness.array->type_and_shape() : format("which has {}", witness.size)),
        format("For example, {} {} byte {} of its {}.", to_text(witness.thread), verb, witness.offset, witness.size),
        overrun_fix(witness, scene));
    if (witness.kind == Witness::Kind::buffer_overrun) return finding;
    finding.notes.emplace_back(witness.kind == Witness::Kind::padding_read
                                   ? "Those bytes are the pool's padding, and their value was not seen to go anywhere. "
                                     "With another size or allocator, the read may fault."
                                   : "That address lies in another tensor.");
    return finding;
}

}  // namespace

Rule buffer_overrun(Machine& machine) { return std::make_unique<BufferOverrun>(machine); }

std::string overrun_fix(const Witness& witness, const Scene& scene) {
    const auto check = bounds_check_of(scene.program, witness.instruction);
    if (scene.language == Language::triton) return mask_fix(witness, scene, check);
    if (!check) {
        return "Check the index against the size before the access. If there is such a check, look at the sizes, "
               "strides and types that the kernel is given.";
    }
    const bool size_is_count = witness.pointer && witness.bytes > 1 && witness.offset >= 0 &&
                               witness.offset / witness.bytes < witness.size && is_given_as_count(witness.size, scene);
    if (size_is_count && check->exists && !witness.excess) {
        const auto type = pointee_at(*witness.pointer, scene);
        return format(
            "The allocation has {} bytes, and the kernel is told of as many elements. Multiply by {} where it is "
            "allocated. If that size is right, pass the count of elements instead.",
            witness.size, type.empty() ? "an element's size" : format("sizeof({})", type));
    }
    if (witness.offset < 0) return "The index falls below 0. Check it against 0 before the access.";
    if (!check->exists)
        return "Check the index against the size before the access, or allocate for every thread of the grid.";
    if (const auto names = unchecked_indices(*check, scene); !names.empty()) {
        return format(
            "The address depends on {}, and the kernel's bounds check does not. Check that index too, or look at the "
            "sizes and strides that the kernel is given.",
            listed(names));
    }
    return "The kernel has a bounds check, but it lets this access through. Look for <= in place of <, an offset that "
           "is added after the check, or the wrong side of a matrix as its stride. Compare the sizes and strides that "
           "the kernel is given with the buffer's.";
}

// An id is easier to find by the element that it names than by a count of bytes.
void word_as_from_data(Finding& finding, const Witness& witness, const Scene& scene, bool is_by_index) {
    const bool is_by_loaded_pointer = !witness.pointer && witness.kind != Witness::Kind::variable_overrun;
    if (is_by_loaded_pointer) {
        finding.fix = {
            "Compare the sizes that the kernel is given with those of the buffers that its pointers point to."};
    } else if (is_by_index) {
        finding.fix = {format("Mend that value where it is made. If the value marks padding, {}.",
                              scene.language == Language::triton ? "let the mask leave it out"
                                                                 : "let the kernel skip the access for it")};
    } else if (finding.fix) {
        finding.fix->text.insert(0, "First compare that value with the buffer's size. ");
    }
    const auto& array = witness.array;
    const auto first_outside = witness.offset < 0 ? witness.offset : std::max(witness.offset, witness.size);
    const auto element = array ? array->element_at(witness.buffer.base + first_outside) : std::nullopt;
    if (!element) return;
    finding.notes.front() = format("That is {}.", to_text(witness.thread));
    finding.message = format("{} {} {}, of shape {}", base_name(scene.kernel), witness.writes ? "writes" : "reads",
                             *element, array->shape());
}

Finding buffer_overrun_finding(const Witness& witness, const Scene& scene) {
    if (witness.excess) return tensor_overrun(witness, scene);
    return advised(rule::buffer_overrun, format("{}, which has {}", access_text(witness), witness.size),
                   witness.kind == Witness::Kind::variable_overrun
                       ? "It is a __device__ or __constant__ variable, whose size its declaration gives."
                   : witness.kind == Witness::Kind::buffer_overrun
                       ? "That address lies in no allocation. The GPU faults only if it is far enough out."
                       : "That address lies in another allocation.",
                   overrun_fix(witness, scene));
}

}  // namespace launchcheck::ptx
