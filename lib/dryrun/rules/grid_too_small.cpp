// grid-too-small: the kernel's own bounds check admits threads that the grid lacks.
//
// The block just past the grid is run. If it is admitted only in part, the grid was rounded down, and that is a
// finding. A whole missing block is often meant, as in a launch for one chunk. So that is only `Undone`, until
// something reads the bytes that it would have written.

#include <algorithm>
#include <bitset>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "dryrun/rules/rules.h"
#include "model/arguments.h"
#include "ptx/dependence.h"

namespace launchcheck::ptx {
namespace {

// Runs one block, and keeps its accesses to buffers by instruction.
class BlockAccesses : public Observer {
public:
    struct Made {
        std::bitset<warp_size * warp_size> threads;
        std::optional<Access> of_first_thread;
        Bits buffer = 0;
        bool writes = false;
    };

    struct Options {
        bool is_probe = false;
        std::vector<Bits> sought;  // Addresses that the block may write, or with `seeks_reads` read.
        bool seeks_reads = false;
        Observer* other = nullptr;
    };

    BlockAccesses(Machine& machine, Dim3 block, std::uint64_t most_steps, Options options)
        : block_{block}, options_{std::move(options)} {
        std::vector<Observer*> observers{this};
        if (options_.other) observers.push_back(options_.other);
        const auto gap = run_block(machine, {block, observers, most_steps, Depth::addresses, options_.is_probe}).gap;
        is_whole = !gap || gap->reason == Reason::index_from_data || gap->reason == Reason::pointer_from_memory;
    }

    void access(const Access& access) override {
        const auto& actor = access.actor;
        overruns = overruns || access.outside != 0;
        if (!access.area->argument) return;
        for (const auto address : options_.sought) {
            const auto is_there = [&](unsigned lane) {
                return address - access.area->base - access.offsets[lane] < access.bytes;
            };
            if (access.writes || options_.seeks_reads)
                has_sought = has_sought || lanes_where(actor.lanes, is_there) != 0;
        }
        if (actor.block != block_) return;
        auto& made = by_instruction[actor.instruction];
        made.buffer = access.area->base;
        made.writes = access.writes;
        made.threads |= decltype(made.threads){actor.lanes} << std::size_t{actor.warp} * warp_size;
        if (actor.warp == 0 && holds(actor.lanes, 0) && !made.of_first_thread) made.of_first_thread = access;
    }

    bool makes(std::uint32_t instruction, std::uint32_t thread) const {
        const auto found = by_instruction.find(instruction);
        return found != by_instruction.end() && found->second.threads[thread];
    }

    // The accesses of the same kind to the same buffer. A thread may have several elements, each with an instruction.
    std::size_t count_like(const Access& access) const {
        std::size_t all = 0;
        for (const auto& [instruction, made] : by_instruction)
            all += made.buffer == access.area->base && made.writes == access.writes ? made.threads.count() : 0;
        return all;
    }

    // The first thread's sure accesses in bounds, whose address depends on the block.
    std::vector<const Access*> candidates(bool writes) const {
        std::vector<const Access*> all;
        for (const auto& [instruction, made] : by_instruction) {
            const auto& access = made.of_first_thread;
            if (access && made.writes == writes && access->actor.is_sure() && (access->origins & origin::block) != 0 &&
                !holds(access->outside | access->wrapped, 0))
                all.push_back(&*access);
        }
        return all;
    }

    // Whether the block writes, and each of its writes is by one thread: as a total is written, and no elements.
    bool writes_only_totals() const {
        const auto writes = [](const auto& each) { return each.second.writes; };
        const auto writes_elements = [&](const auto& each) { return writes(each) && each.second.threads.count() > 1; };
        return std::ranges::any_of(by_instruction, writes) && std::ranges::none_of(by_instruction, writes_elements);
    }

    std::map<std::uint32_t, Made> by_instruction;
    bool is_whole = false;
    bool overruns = false;
    bool has_sought = false;

private:
    Dim3 block_;
    Options options_;
};

Dim3 block_along(Axis axis, std::uint32_t index) {
    Dim3 block{0, 0, 0};
    block[axis] = index;
    return block;
}

// From one thread's number to that of the next along the axis.
std::uint32_t thread_stride(Dim3 block, Axis axis) {
    return axis == Axis::x ? 1 : axis == Axis::y ? block.x : block.x * block.y;
}

// In threads where the kernel's bounds check counts them along the axis, and otherwise in blocks.
Finding short_grid_finding(const Scene& scene, Axis axis, std::uint32_t blocks, std::optional<std::uint64_t> threads) {
    const auto given = scene.launch.grid[axis];
    const auto admitted =
        blocks == given + 1 && !threads ? "a part of one more" : format("{}", threads.value_or(blocks));
    auto finding = finding_of(rule::grid_too_small, "");
    finding.measure = {blocks, given, Unit::blocks};
    if (scene.program.is_triton) {
        finding.message = format("the grid has {} along axis {}, and the kernel's masks admit {}",
                                 counted(given, "program"), static_cast<int>(axis), admitted);
        return finding;
    }
    if (threads) finding.measure = {*threads, std::uint64_t{given} * scene.launch.block[axis], Unit::threads};
    finding.message = format("the grid has {} along {}, and the kernel's bounds check admits {}",
                             counted(finding.measure->limit, threads ? "thread" : "block"), letter(axis), admitted);
    return finding;
}

class GridTooSmall : public RuleObserver {
public:
    GridTooSmall(Machine& its_machine, std::optional<Undone>& undone) : RuleObserver{its_machine}, undone_{undone} {}

    // A kernel that reads gridDim may loop over the grid.
    void conclude(std::uint64_t most_steps) override {
        most_steps_ = most_steps;
        for (const auto axis : axes) {
            axis_ = axis;
            if (!mistake && scene.program.axis_use.reads_block(axis) &&
                !holds(scene.program.grid_size_read, static_cast<unsigned>(axis)))
                look_past_grid();
        }
    }

private:
    std::uint32_t given() const { return scene.launch.grid[axis_]; }

    BlockAccesses run(std::uint32_t index, BlockAccesses::Options options = {}) {
        return {machine, block_along(axis_, index), most_steps_, std::move(options)};
    }

    void look_past_grid() {
        const auto probe = run(given(), {.is_probe = true});
        const auto stores = probe.candidates(true);
        if (!stores.empty()) look_for_whole_blocks(*stores.front());
        if (mistake || probe.overruns || (stores.empty() && probe.candidates(false).empty())) return;
        const auto past = run(given());
        if (!past.is_whole || past.overruns) return;
        // Where a block only adds to a total, what it lacks shows in its reads.
        auto candidates = past.candidates(true);
        if (past.writes_only_totals()) std::ranges::copy(past.candidates(false), std::back_inserter(candidates));
        if (candidates.empty()) return;
        const auto first = run(0);
        std::erase_if(candidates, [&](const auto* each) { return past.count_like(*each) >= first.count_like(*each); });
        if (candidates.empty()) return;
        const auto last = run(given() - 1);
        const auto next = run(given() + 1);
        for (const auto* access : candidates) {
            const auto count = past.count_like(*access);
            const auto next_count = next.count_like(*access);
            // Triton's masks also shrink from row to row, as in a triangle.
            const bool is_the_end = next_count == 0 || (scene.program.is_triton && next_count < count);
            // Where the tiles of a matrix are numbered along one axis, rounding down loses a row of partial tiles.
            const bool are_edge_tiles = next_count != 0 && next_count < first.count_like(*access) && access->writes &&
                                        (access->origins & origin::not_linear) != 0;
            if (const auto blocks = are_edge_tiles ? blocks_admitted(access->actor.instruction) : std::nullopt)
                return report_part(*access, *blocks, std::nullopt);
            if (is_the_end && count < last.count_like(*access))
                return report_part(*access, given() + 1, threads_admitted(*access, past, last));
        }
    }

    // Nothing, unless the block admits its first threads along the axis, where the grid's last block admits all.
    std::optional<std::uint64_t> threads_admitted(const Access& access, const BlockAccesses& past,
                                                  const BlockAccesses& last) const {
        const auto side = scene.launch.block[axis_];
        const auto instruction = access.actor.instruction;
        const auto in_past = first_threads(past, instruction);
        if (scene.program.is_triton || in_past == side || first_threads(last, instruction) != side) return std::nullopt;
        return std::uint64_t{given()} * side + in_past;
    }

    std::uint32_t first_threads(const BlockAccesses& block, std::uint32_t instruction) const {
        const auto size = scene.launch.block;
        std::uint32_t count = 0;
        while (count < size[axis_] && block.makes(instruction, count * thread_stride(size, axis_))) ++count;
        return count;
    }

    void report_part(const Access& access, std::uint32_t blocks, std::optional<std::uint64_t> threads) {
        if (is_done_by_grid({access.area->base + access.offsets[0]}, !access.writes)) return;
        const auto witness = witness_of(access, 0);
        const auto* verb = access.writes ? "write to" : "read from";
        auto finding = short_grid_finding(scene, axis_, blocks, threads);
        if (scene.program.is_triton) {
            finding.notes.push_back(
                format("The next program would {} {}. This assumes that the launch is meant to cover "
                       "every index that its masks allow.",
                       verb, witness.memory));
            finding.fix = {format("Round the grid up, with {}.cdiv: {}, not {}.",
                                  scene.program.is_pallas ? "pl" : "triton", blocks, given())};
        } else {
            finding.notes.push_back(
                format("With one more block, {} would {} {}. This assumes that the launch is meant to "
                       "cover every index that its bounds check allows.",
                       to_text(witness.thread), verb, witness.memory));
            const auto formula = threads ? ", as in " + with_number(terms.rounded_up, scene.launch.block[axis_]) : "";
            finding.fix = {format("Round the number of blocks up{}: {}, not {}.", formula, blocks, given())};
        }
        report(witness, std::move(finding));
        mistake->missing = {axis_, blocks - given()};
    }

    // Whether a block of the grid may access one of these addresses. Where the grid has another axis, the bytes past
    // the end of one row are often the start of the next.
    bool is_done_by_grid(const std::vector<Bits>& addresses, bool seeks_reads) {
        const auto grid = scene.launch.grid;
        std::set blocks{block_along(axis_, given() - 1), Dim3{0, 0, 0}, last_index(grid)};
        for (const auto other : axes) {
            if (other != axis_ && grid[other] > 1) blocks.insert(block_along(other, 1));
        }
        return std::ranges::any_of(blocks, [&](Dim3 block) {
            const BlockAccesses real{machine, block, most_steps_, {.sought = addresses, .seeks_reads = seeks_reads}};
            return !real.is_whole || real.has_sought;
        });
    }

    // Nothing, unless the kernel's checks stop the store before its buffer ends.
    std::optional<std::uint32_t> blocks_admitted(std::uint32_t instruction) {
        constexpr std::uint32_t most_blocks = 1U << 30;  // Twice as many still fit in a grid.
        const auto last_step = machine.steps + most_steps_ / 2;
        auto admitted = given();
        std::optional<std::uint32_t> refused;
        while (!refused || *refused - admitted > 1) {
            if (admitted >= most_blocks || machine.steps >= last_step) return std::nullopt;
            const auto index = refused ? admitted + (*refused - admitted) / 2 : 2 * admitted;
            const auto probe = run(index, {.is_probe = true});
            if (probe.overruns) return std::nullopt;
            if (probe.makes(instruction, 0)) {
                admitted = index;
            } else {
                refused = index;
            }
        }
        return refused;
    }

    // A count of over 32 bits whose low half asks for just this grid is no chunk: the host has narrowed it.
    bool report_narrowed_count(const Access& store) {
        const auto side = scene.launch.block[axis_];
        for (const auto count : integer_arguments(scene)) {
            const auto low = count & UINT32_MAX;
            const bool fits_grid = divide_up(low, side) == given() || low / side == given();
            if (scene.program.is_triton || count == low || count > *store.area->size / store.bytes || !fits_grid)
                continue;
            const auto blocks = to_dimension(divide_up(count, side));
            auto finding = short_grid_finding(scene, axis_, blocks, count);
            finding.notes.push_back(format("The grid fits {}, which is that count cut to 32 bits.", low));
            finding.fix = {format("Calculate the grid in 64 bits: {}, not {}.", counted(blocks, "block"), given())};
            report(witness_of(store, 0), std::move(finding));
            mistake->missing = {axis_, blocks - given()};
            return true;
        }
        return false;
    }

    void look_for_whole_blocks(const Access& store) {
        const auto instruction = store.actor.instruction;
        const auto check = bounds_check_of(scene.program, instruction);
        if (undone_ || store.reads || !check || !check->exists || check->unchecked.reads_block(axis_)) return;
        const auto blocks = report_narrowed_count(store) ? std::nullopt : blocks_admitted(instruction);
        if (!blocks) return;
        FootprintRecorder footprint{machine};
        const auto first = run(given(), {.other = &footprint});
        const auto last = run(*blocks - 1, {.other = &footprint});
        const auto ranges = footprint.ranges();
        const auto range = std::ranges::find_if(ranges, [&](const AccessRange& each) {
            return each.access_kind == AccessKind::writes && each.pointer == store.area->argument;
        });
        if (first.overruns || last.overruns || !last.makes(instruction, 0) || range == ranges.end()) return;
        const auto pointer = *Arguments{{}, scene.arguments}.word_at(range->pointer);
        if (is_done_by_grid({pointer + range->lowest.distance, pointer + range->highest.distance}, false)) return;
        const auto threads = std::uint64_t{*blocks - 1} * scene.launch.block[axis_] + first_threads(last, instruction);
        undone_ = {
            .witness = witness_of(store, 0), .axis = axis_, .blocks = *blocks, .threads = threads, .range = *range};
    }

    std::optional<Undone>& undone_;
    Axis axis_{};
    std::uint64_t most_steps_ = 0;
};

}  // namespace

Rule grid_too_small(Machine& machine, std::optional<Undone>& undone) {
    return std::make_unique<GridTooSmall>(machine, undone);
}

Finding undone_finding(const Undone& undone, const Scene& scene, bool is_exchanged) {
    const auto given = scene.launch.grid;
    const bool is_triton = scene.program.is_triton;
    auto finding = short_grid_finding(scene, undone.axis, undone.blocks, is_triton ? undone.blocks : undone.threads);
    finding.notes.push_back(
        format("The missing {} would have written to {}. Nothing else wrote those bytes before they were read.",
               is_triton ? "programs" : "threads", undone.witness.memory));
    finding.fix = {format("Launch {} along {}, not {}.", counted(undone.blocks, is_triton ? "program" : "block"),
                          letter(undone.axis), given[undone.axis])};
    if (is_exchanged)
        finding.fix = {format("Exchange the grid's x and y: {}, not {}.", to_text(Dim3{given.y, given.x, given.z}),
                              to_text(given))};
    return with_witness(finding, undone.witness);
}

}  // namespace launchcheck::ptx
