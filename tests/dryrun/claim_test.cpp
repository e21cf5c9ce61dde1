// The test of the claim itself: what a dry run calls followed hides nothing.
//
// Each seed gives a kernel of a few pieces, one of which may have a planted mistake. LAUNCHCHECK_CLAIM_KERNELS=100000
// hunts longer.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "dryrun/dry_run.h"
#include "model/text.h"
#include "ptx/parser.h"

using namespace launchcheck;

namespace {

enum class Property : std::uint8_t { bounds, races };

// In its code, %t is the thread, %g the thread in the grid, %in a buffer that is only read, and %own the address of
// the thread's own word. Each $ becomes the piece's number, so %buffer$ and tile$ are its own.
struct Piece {
    std::string code;
    Property property{};  // That its mistake breaks.
    unsigned words = 1;   // Of its buffer.
};

class Generator {
public:
    explicit Generator(unsigned seed) : random_{seed} {}

    unsigned between(unsigned least, unsigned most) { return least + to_dimension(random_() % (most - least + 1)); }

    Piece piece(bool is_wrong) {
        static constexpr std::array kinds{&Generator::ring,       &Generator::ring,     &Generator::one_iteration,
                                          &Generator::chunks,     &Generator::exchange, &Generator::exchange,
                                          &Generator::flag,       &Generator::on_data,  &Generator::late_write,
                                          &Generator::long_total, &Generator::counter,  &Generator::bytes,
                                          &Generator::diagonal};
        is_wrong_ = is_wrong;
        return (this->*kinds[random_() % kinds.size()])();
    }

private:
    std::mt19937 random_;
    bool is_wrong_ = false;

public:
    const unsigned block = 32 * between(2, 3);
    const unsigned grid = between(1, 2);
    const unsigned threads = block * grid;

private:
    std::string one_of(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }
    unsigned iterations() { return between(0, 3) == 0 ? between(2, 40) : between(100, 900); }

    static std::string loop(unsigned count, const std::string& body) {
        return format("mov.u32 %i, 0; loop$: {} add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {}; @%p bra loop$;", body,
                      count);
    }
    static std::string at(const std::string& index) { return format("mad.wide.u32 %d, {}, 4, %buffer$;", index); }
    static std::string in_tile(const std::string& index) {
        return format("mov.u32 %s, tile$; mad.lo.u32 %s, {}, 4, %s;", index);
    }
    static std::string keep(const std::string& value) { return format("red.global.add.u32 [%own], {};", value); }

    // The row goes round, jumps about, or rises and falls. The wrong buffer lacks the highest row.
    Piece ring() {
        const auto count = iterations();
        const auto size = between(2, count);
        const auto mask = std::bit_floor(size) - 1;
        const std::vector<std::pair<std::string, std::function<unsigned(unsigned)>>> rows{
            {format("rem.u32 %a, %i, {};", size), [=](unsigned i) { return i % size; }},
            {"mul.hi.u32 %a, %i, 1431655766; mad.lo.s32 %a, %a, -3, %i;", [](unsigned i) { return i % 3; }},
            {format("and.b32 %a, %i, {};", mask), [=](unsigned i) { return i & mask; }},
            {format("xor.b32 %a, %i, {};", size), [=](unsigned i) { return i ^ size; }},
            {format("shr.u32 %a, %i, 3; xor.b32 %a, %a, %i; and.b32 %a, %a, {};", mask),
             [=](unsigned i) { return (i >> 3 ^ i) & mask; }},
            {format("mul.lo.u32 %a, %i, 7919; rem.u32 %a, %a, {};", size), [=](unsigned i) { return i * 7919 % size; }},
            {format("div.u32 %a, %i, {0}; mul.lo.u32 %a, %a, {0}; sub.u32 %a, %i, %a;", size),
             [=](unsigned i) { return i % size; }},
            {format("sub.u32 %a, {}, %i; min.u32 %a, %a, %i;", count),
             [=](unsigned i) { return std::min(count - i, i); }},
            {format("sub.u32 %a, {}, %i; mul.lo.u32 %a, %a, %i; shr.u32 %a, %a, 6;", count),
             [=](unsigned i) { return (count - i) * i >> 6; }}};
        const auto& [code, row_of] = rows[random_() % rows.size()];
        unsigned highest = 0;
        for (unsigned i = 0; i < count; ++i) highest = std::max(highest, row_of(i));
        const auto access = one_of({"st.global.u32 [%d], %i;", "ld.global.u32 %b$, [%d];" + keep("%b$")});
        const auto body = code + format("mad.lo.u32 %a, %a, {}, %g;", threads) + at("%a") + access;
        return {loop(count, body + one_of({"", "", "bar.sync 0;"})), Property::bounds,
                (highest + 1) * threads - (is_wrong_ ? 1 : 0)};
    }

    // One iteration, often the last, stores past the end or into a word of all threads.
    Piece one_iteration() {
        const auto count = iterations();
        const auto chosen = between(0, 1) == 0 ? count - 1 : between(0, count - 1);
        const auto property = between(0, 1) == 0 ? Property::bounds : Property::races;
        const auto index = !is_wrong_ ? "%g" : property == Property::races ? "0" : std::to_string(threads);
        const auto store = one_of({"@%q st.global.u32 [%d], %g;", "@!%q bra past$; st.global.u32 [%d], %g; past$:"});
        return {loop(count, format("setp.eq.u32 %q, %i, {};", chosen) + at(index) + store), property, threads};
    }

    // A thread's chunk runs into the next thread's.
    Piece chunks() {
        const auto size = iterations();
        const auto excess = !is_wrong_ ? 0 : between(0, 1) == 0 ? 1 : between(1, size);
        const auto body = format("mad.lo.u32 %a, %g, {}, %i;", size) + at("%a") + "st.global.u32 [%d], %g;";
        return {loop(size + excess, body), Property::races, (threads + 1) * size};
    }

    // Each thread walks its column. In the wrong piece, one thread has also written a word in the middle of another's.
    Piece diagonal() {
        const auto count = iterations();
        const auto word = between(0, count - 1) * threads + (is_wrong_ ? between(1, threads - 1) : 0);
        const auto single = at(std::to_string(word)) + "setp.eq.u32 %q, %g, 0; @%q st.global.u32 [%d], 12345;";
        const auto walk =
            loop(count, format("mad.lo.u32 %a, %i, {}, %g;", threads) + at("%a") + "st.global.u32 [%d], %g;");
        return {between(0, 1) == 0 ? single + walk : walk + single, Property::races, count * threads};
    }

    // Warps exchange words. The wrong piece has a fence in place of a barrier, or nothing, or skips one barrier.
    Piece exchange() {
        const auto count = iterations();
        const auto kind = one_of({"", ".volatile"});
        const auto load =
            format("ld{}.u32 %b$, [%in];", one_of({".global", ".global.cg", ".volatile.global", ".global.cv"}));
        const auto wrong =
            one_of({"", "membar.cta;", "fence.acq_rel.gpu;",
                    format("setp.eq.u32 %q, %i, {}; @%q bra past$; bar.sync 0; past$:", between(0, count - 1))});
        const auto body = load + keep("%b$") + "add.u32 %b$, %i, %t;" + in_tile("%t") +
                          format("st{}.shared.u32 [%s], %b$;", kind) + (is_wrong_ ? wrong : "bar.sync 0;") +
                          format("add.u32 %a, %t, 32; rem.u32 %a, %a, {};", block) + in_tile("%a") +
                          format("ld{}.shared.u32 %b$, [%s];", kind) + keep("%b$") + "bar.sync 0;";
        return {loop(count, body), Property::races};
    }

    // The first warp hands a word to the others. In the wrong piece they read the flag, but do not wait for it.
    Piece flag() {
        const auto read = one_of({"ld.volatile.global.u32 %b$, [%d];", "ld.global.cg.u32 %b$, [%d];",
                                  "ld.acquire.gpu.global.u32 %b$, [%d];", "atom.global.add.u32 %b$, [%d], 0;"});
        const auto wait = is_wrong_ ? keep("%b$") : "setp.eq.u32 %q, %b$, 0; @%q bra wait$;";
        return {at("0") +
                    "setp.ge.u32 %q, %g, 32; @%q bra wait$; setp.ne.u32 %q, %g, 0; @%q bra past$;"
                    "st.global.u32 [%d+4], 7; membar.gl; atom.global.exch.b32 %b$, [%d], 1; bra past$; wait$:" +
                    read + wait + "membar.gl; ld.global.u32 %b$, [%d+4];" + keep("%b$") + "past$:",
                Property::races, 2};
    }

    Piece on_data() {
        const auto property = between(0, 1) == 0 ? Property::bounds : Property::races;
        const std::string index = !is_wrong_                     ? "mov.u32 %a, %g;"
                                  : property == Property::bounds ? "add.u32 %a, %g, 1;"
                                                                 : "shr.u32 %a, %g, 1;";
        return {loop(iterations(), "ld.global.u32 %b$, [%in]; setp.eq.u32 %q, %b$, %i; @%q bra past$;" + index +
                                       at("%a") + "st.global.u32 [%d], %g; past$:"),
                property, threads};
    }

    // All threads read a table. Then one thread writes into it, or just behind it.
    Piece late_write() {
        const auto count = iterations();
        return {loop(count, at("%i") + "ld.global.u32 %b$, [%d];" + keep("%b$")) +
                    at(std::to_string(is_wrong_ ? between(0, count - 1) : count)) +
                    "setp.eq.u32 %q, %g, 0; @%q st.global.u32 [%d], 1;",
                Property::races, count + 1};
    }

    // Skipping forgets the sum, so it hides whether the threads store the same.
    Piece long_total() {
        return {"mov.u32 %sum$, 0;" + loop(iterations(), "add.u32 %sum$, %sum$, %g;") + at(is_wrong_ ? "0" : "%g") +
                    "st.global.u32 [%d], %sum$;",
                Property::races, threads};
    }

    Piece counter() {
        return {
            format("setp.eq.u32 %q, %t, 0; @%q st.shared.u32 [tile$], 0; {} red.shared.add.u32 [tile$], 1; bar.sync 0;"
                   "ld.shared.u32 %b$, [tile$];",
                   is_wrong_ ? "" : "bar.sync 0;") +
                keep("%b$"),
            Property::races};
    }

    // Four threads write the bytes of one word, and its last writer reads the first.
    Piece bytes() {
        return {format("mov.u32 %s, tile$; add.u32 %a, %s, %t; st.shared.u8 [%a], %t; {} and.b32 %b$, %t, 3; "
                       "setp.eq.u32 %q, %b$, 3;"
                       "@%q ld.shared.u8 %b$, [%a+-3];",
                       is_wrong_ ? "" : "bar.warp.sync -1;") +
                    keep("%b$"),
                Property::races};
    }
};

struct RandomKernel {
    std::string source;
    Launch launch;
    std::vector<Extent> buffers;
    std::optional<Property> mistake;
};

RandomKernel kernel_for(unsigned seed) {
    Generator generator{seed};
    RandomKernel kernel{.launch = {{generator.grid}, {generator.block}}};
    const auto add_buffer = [&](unsigned words) {
        kernel.buffers.push_back({(kernel.buffers.size() + 1) << 32, 4ULL * words});
    };
    add_buffer(1);
    add_buffer(generator.threads);
    const auto pieces = generator.between(1, 3);
    const auto wrong = generator.between(0, 2 * pieces - 1);
    std::string parameters;
    std::string code;
    for (unsigned i = 0; i < pieces; ++i) {
        const auto piece = generator.piece(i == wrong);
        if (i == wrong) kernel.mistake = piece.property;
        add_buffer(piece.words);
        parameters += format(", .param .u64 buffer{}", i);
        code += replaced(
            ".reg .b64 %buffer$; .reg .b32 %b$, %sum$; .shared .align 4 .b32 tile$[96]; ld.param.u64 %buffer$, "
            "[buffer$];" +
                piece.code + "\n",
            "$", std::to_string(i));
    }
    kernel.source = ".version 8.0 .target sm_90 .entry k(.param .u64 in, .param .u64 own" + parameters +
                    ") { .reg .b32 %t, %g, %i, %a, %s; .reg .b64 %d, %in, %own; .reg .pred %p, %q;\n"
                    "mov.u32 %t, %tid.x; mov.u32 %a, %ctaid.x; mov.u32 %s, %ntid.x; mad.lo.u32 %g, %a, %s, %t;"
                    "ld.param.u64 %in, [in]; ld.param.u64 %own, [own]; mad.wide.u32 %own, %g, 4, %own;\n" +
                    code + "ret; }";
    return kernel;
}

ptx::DryRun run_kernel(const RandomKernel& kernel, const ptx::Program& program, std::uint64_t most_steps, bool skips) {
    ptx::Scene scene{.program = program, .launch = kernel.launch, .skips_iterations = skips};
    for (const auto& buffer : kernel.buffers) scene.arguments.append(reinterpret_cast<const char*>(&buffer.base), 8);
    scene.find_allocation = [&](std::uint64_t address) {
        const auto found = std::ranges::find_if(kernel.buffers, [&](Extent each) { return each.holds(address); });
        return found == kernel.buffers.end() ? std::nullopt : std::optional{*found};
    };
    return ptx::dry_run(scene, most_steps);
}

bool has_finding(const ptx::DryRun& run, Property property) {
    return std::ranges::any_of(run.mistakes, [&](const ptx::Mistake& each) {
        return property == Property::bounds ? each.is_out_of_bounds()
                                            : each.breaks(rule::shared_race) || each.breaks(rule::global_race);
    });
}

bool has_gap(const ptx::DryRun& run, Property property) {
    return run.gap || (property == Property::races && run.race_gap);
}

}  // namespace

TEST_CASE("in random kernels, what is called followed hides nothing, and what is right gives no finding") {
    const char* asked = std::getenv("LAUNCHCHECK_CLAIM_KERNELS");
    const unsigned kernels = asked ? to_dimension(std::stoul(asked)) : 400;
    std::map<std::string, unsigned> counts;
    for (unsigned seed = 0; seed < kernels; ++seed) {
        const auto kernel = kernel_for(seed);
        INFO("seed ", seed, "\n", kernel.source);
        const auto program = ptx::parse_kernel(ptx::outline_of(kernel.source), "k").value();
        // With few steps, loops that are not linear are skipped too.
        const auto run = run_kernel(kernel, program, seed % 3 == 0 ? 40000 : 400000, true);
        const auto in_full = run_kernel(kernel, program, 100000000, false);
        for (const auto property : {Property::bounds, Property::races}) {
            if (!has_gap(run, property)) CHECK(has_finding(run, property) == has_finding(in_full, property));
        }
        if (kernel.mistake) {
            CHECK((has_finding(run, *kernel.mistake) || has_gap(run, *kernel.mistake)));
            CHECK((has_finding(in_full, *kernel.mistake) || has_gap(in_full, *kernel.mistake)));
            ++counts[has_finding(run, *kernel.mistake) ? "wrong: found" : "wrong: gap"];
        } else {
            CHECK(run.mistakes.empty());
            CHECK(in_full.mistakes.empty());
            ++counts[has_gap(run, Property::races) ? "right: gap" : "right: followed"];
        }
        const auto& gap = run.gap ? run.gap : run.race_gap;
        if (gap) ++counts[bounds_coverage(gap).cause];
        if (!gap && run.thread_instructions < in_full.thread_instructions / 2) ++counts["followed, with most skipped"];
    }
    std::string summary;
    for (const auto& [name, count] : counts) summary += format("\n{:7} {}", count, name);
    MESSAGE(kernels, " kernels:", summary);
    for (const auto* name : {"wrong: found", "right: followed", "followed, with most skipped"})
        CHECK(counts[name] > kernels / 6);
    for (const auto* name : {"wrong: gap", "skipped-iterations", "race-in-skipped-iterations", "race-flag",
                             "race-atomic", "race-unknown-values", "branch-on-data"}) {
        INFO(name);
        CHECK(counts[name] > 0);
    }
}
