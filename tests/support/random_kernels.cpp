#include "support/random_kernels.h"

#include <array>
#include <optional>
#include <random>
#include <sstream>
#include <vector>

#include "dryrun/dry_run.h"
#include "dryrun/engine/engine.h"
#include "model/text.h"
#include "ptx/parser.h"

namespace launchcheck::testing {
namespace {

// A pattern names its random parts: `R` and `D` are registers of 32 and 64 bits, `V` and `W` those or numbers, `P` a
// predicate, `G` one that may be negated, `S` a sign, `N` a number below 32, `L` a label, and <a|b> a choice.
// clang-format off
constexpr auto arithmetic = std::to_array<std::string_view>({
    "@G <add|sub|mul.lo|mul.hi|min|max>.S32 R, R, V;",
    "@G <add|sub|mul.lo|mul.hi|min|max>.S64 D, D, W;",
    "<add|sub|mul.lo>.S32 R, R, V;",
    "<and|or|xor>.b32 R, R, V; <and|or|xor>.b64 D, D, W;",
    "<mad.lo|mad.hi|mad24.lo|sad>.S32 R, R, V, V;",
    "mad.<lo|hi>.S64 D, D, W, W;",
    "mul.wide.S32 D, R, V; mad.wide.S32 D, R, V, D;",
    "<shl.b|shr.s|shr.u>32 R, R, <N|33>; <shl.b|shr.s|shr.u>64 D, D, <N|40|70>;",
    "and.b32 %t0, R, 63; <shl.b|shr.s|shr.u>32 R, R, %t0;",
    "<div|rem>.S32 R, R, <7|100|1N>; <div|rem>.S64 D, D, <3|1N>;",
    "and.b32 %t0, R, 4092; or.b32 %t0, %t0, 2; neg.s32 %t1, %t0; <div|rem>.s32 R, R, <%t0|%t1>;",
    "<neg.s|abs.s|not.b|cnot.b|brev.b|popc.b|clz.b|bfind.S|bfind.shiftamt.S>32 R, R;",
    "<popc.b|clz.b|bfind.S>64 R, D; <neg.s|abs.s|brev.b>64 D, D;",
    "cvt.S64.S32 D, R; cvt.u32.u64 R, D;",
    "cvt.S16.u64 %h0, D; add.s16 %h0, %h0, 999; cvt.s32.S<8|16> R, %h0;",
    "setp.<lt|le|gt|ge|eq|ne>.<and|or|xor>.S32 P, R, V, G;",
    "setp.<lt|ge>.S64 P, D, W; <and|or|xor>.pred P, P, P;",
    "selp.b32 R, R, V, P; selp.b64 D, D, W, P;",
    "bfe.S32 R, R, <0|3|15>, <0|1|9|16>; bfi.b32 R, R, V, N, N; bfi.b64 D, D, D, N, N;",
    "prmt.b32 R, R, V, <R|0x3210|0x7604|0x8c51>;",
    "lop3.b32 R, R, R, V, <0x96|0xe8|0x1N>;",
    "shf.<l|r>.<wrap|clamp>.b32 R, R, R, <N|R>;",
    "mov.b64 D, {R, R}; mov.b64 {%t0, R}, D; mov.b32 {%h0, %h1}, R; mov.b32 R, {%h1, %h0};",
    "bmsk.<clamp|wrap>.b32 %t0, N, N; szext.<clamp|wrap>.S32 %t1, R, N; xor.b32 R, %t0, %t1;",
    "shr.s32 %t0, R, 12; cvt.rn.f32.s32 %f0, %t0; <div.rn|mul.rn|add.rn|sub.rn|min|max>.f32 %f0, %f0, <0f41800000|0fC0400000|0f3DCCCCCD>;"
    " fma.rn.f32 %f0, %f0, 0f3F000000, 0f3E800000; cvt.<rni|rzi|rmi|rpi>.s32.f32 R, %f0; setp.<lt|geu>.f32 P, %f0, 0f42000000;",
    "cvt.rn.f64.S32 %g0, R; div.rn.f64 %g0, %g0, 0d401C000000000000; cvt.<rni|rmi|rpi>.f64.f64 %g0, %g0; cvt.rzi.s32.f64 R, %g0;",
    "and.b32 %t0, R, 12; cvt.u64.u32 %a1, %t0; add.u64 %a1, %a1, %own; st.local.u32 [%a1], R; ld.local.<u32|s16|u8> R, [%own+<0|4|8>];",
});

// Every thread of the block comes to these.
constexpr auto together = std::to_array<std::string_view>({
    "shfl.sync.<down|bfly|idx>.b32 R, R, <N|R>, <31|0x101f|0x181f>, %lanes;",
    "shfl.sync.up.b32 R|P, R, <1|2|N>, <0|0x1000>, %lanes;",
    "vote.sync.ballot.b32 R, G, %lanes; vote.sync.<all|any|uni>.pred P, G, %lanes;",
    "redux.sync.<add.S|min.S|max.S|and.b|or.b|xor.b>32 R, R, %lanes;",
    "and.b32 %t0, R, 3; match.any.sync.b32 R, %t0, %lanes;",
    "and.b32 %t0, %lanes, %half; shfl.sync.bfly.b32 R, R, 1, 31, %t0;",
    "bar.red.popc.u32 R, 0, G; bar.red.<and|or>.pred P, 0, G;",
    "st.shared.u64 [%cell], D; st.shared.<u32|u16|u8> [%cell+4], R; bar.sync 0; rem.u32 %t0, R, 65; mad.lo.u32 %t0, %t0, 8, %cells;"
    " ld.shared.<u32|s16|u8> R, [%t0+<0|4>]; bar.sync 0;",
    "ld.global.u32 %t0, [%out]; setp.eq.u32 %q, %t0, <0|1>; @%q bra L; add.u32 R, R, 1; L:",
});

// The bodies of loops that count in %k. Some grow steadily, and others only seem to for a while.
constexpr auto rounds = std::to_array<std::string_view>({
    "add.s32 R, R, V;",
    "add.s32 %r1, %r1, 3N; add.s64 %d1, %d1, %d0;",
    "add.s32 %c, %c, 1; setp.eq.s32 %q, %c, <2|3|4|50|300>; selp.b32 %c, 0, %c, %q; @%q add.s32 %r2, %r2, 5;",
    "setp.<eq|lt|gt>.s32 %q, %k, <3|1N|2NN>; @%q add.s32 %r3, %r3, 1000;",
    "<and.b32 %t0, %k, <1|3|63>|rem.u32 %t0, %k, <3|77>|shr.u32 %t0, %k, <1|7>|min.s32 %t0, %k, 3N>; add.s32 %r4, %r4, %t0;",
    "xor.b32 %r5, %r5, <1|4096>; sub.s32 %r6, %r6, 40000N;",
    "add.s32 %r0, %r0, 9000001; setp.lt.S32 %q, %r0, 5; @%q add.s32 %r7, %r7, 1;",
});
// clang-format on

class Writer {
public:
    explicit Writer(unsigned seed) : random_{seed} {}

    std::string body() {
        std::string all;
        for (int step = 0; step < 24; ++step) {
            ++label_;
            const auto kind = below(24);
            all += expanded(kind == 0  ? loop()
                            : kind < 3 ? branch()
                                       : std::string{kind < 7 ? any(together) : any(arithmetic)}) +
                   "\n";
        }
        return all;
    }

private:
    std::size_t below(std::size_t count) { return random_() % count; }

    template <std::size_t Count>
    std::string_view any(const std::array<std::string_view, Count>& patterns) {
        return patterns[below(Count)];
    }

    std::string branch() {
        const auto first = any(arithmetic);
        return format("@G bra Lelse; {} bra Lend; Lelse: {} Lend:", first, any(arithmetic));
    }

    std::string loop() {
        const auto first = any(rounds);
        const bool has_barrier = below(3) == 0;
        return format(
            "mov.u32 %c, 0; mov.u32 %k, {}; L: {} {} {} add.s32 %k, %k, <1|1|2|5>; setp.<lt|le>.S32 %q, %k, "
            "<N|5N|1NN>; @%q bra L;",
            has_barrier ? "0" : "<0|%tid.x>", first, any(rounds), has_barrier ? "bar.sync 0;" : "");
    }

    // From after a "<" to after its ">".
    std::string choice(std::string_view& pattern) {
        std::vector<std::string> options(1);
        for (int depth = 1; (depth += pattern[0] == '<'   ? 1
                                      : pattern[0] == '>' ? -1
                                                          : 0) != 0;
             pattern.remove_prefix(1))
            depth == 1 && pattern[0] == '|' ? void(options.emplace_back()) : options.back().push_back(pattern[0]);
        pattern.remove_prefix(1);
        return expanded(options[below(options.size())]);
    }

    std::string number() {
        const auto bits = static_cast<int>(random_());
        return std::to_string(bits >> below(32));
    }

    std::string part(char letter) {
        switch (letter) {
            case 'R':
                return format("%r{}", below(8));
            case 'D':
                return format("%d{}", below(3));
            case 'V':
                return below(3) == 0 ? number() : part('R');
            case 'W':
                return below(3) == 0 ? number() : part('D');
            case 'P':
                return format("%p{}", below(2));
            case 'G':
                return below(2) == 0 ? part('P') : "!" + part('P');
            case 'S':
                return below(2) == 0 ? "s" : "u";
            case 'N':
                return std::to_string(below(32));
            case 'L':
                return format("at{}", label_);
            default:
                return {letter};
        }
    }

    std::string expanded(std::string_view pattern) {
        std::string all;
        while (!pattern.empty()) {
            // The digits of a float are no parts.
            const std::size_t digits = pattern.starts_with("0f") ? 10 : pattern.starts_with("0d") ? 18 : 0;
            const auto next = pattern.substr(0, std::max<std::size_t>(digits, 1));
            pattern.remove_prefix(next.size());
            all += digits != 0 ? std::string{next} : next == "<" ? choice(pattern) : part(next[0]);
        }
        return all;
    }

    std::mt19937 random_;
    int label_ = 0;
};

constexpr std::string_view beginning = R"(.version 7.8
.target sm_80
.address_size 64
.entry random(.param .u64 out, .param .u32 seed) {
.reg .b32 %r<8>, %t<2>, %k, %c, %thread, %lanes, %half, %cells, %cell; .reg .b64 %d<3>, %a<2>, %out, %own; .reg .b16 %h<2>;
.reg .f32 %f0; .reg .f64 %g0; .reg .pred %p<2>, %q;
.shared .align 8 .b8 cells[520]; .local .align 8 .b8 own[16];
mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; mov.u32 %r2, %ctaid.y; mov.u32 %r3, %laneid; ld.param.u32 %r4, [seed];
mul.lo.u32 %r4, %r4, 0x9e3779b9; mov.u32 %r5, %lanemask_lt; mad.lo.u32 %thread, %r1, 13, %r0; mad.lo.u32 %r6, %r2, 65, %thread;
mul.lo.u32 %r7, %r6, %r4; cvt.s64.s32 %d0, %r4; cvt.u64.u32 %d1, %r6; mul.wide.s32 %d2, %r7, %r4;
setp.gt.u32 %p0, %r0, 3; setp.eq.u32 %p1, %r2, 1;
setp.eq.u32 %q, %thread, 64; selp.b32 %lanes, 1, -1, %q; setp.lt.u32 %q, %r3, 16; selp.b32 %half, 0xffff, 0xffff0000, %q;
mov.u32 %cells, cells; mad.lo.u32 %cell, %thread, 8, %cells; mov.u64 %own, own; st.local.v2.u64 [%own], {%d1, %d2};
ld.param.u64 %out, [out]; mad.wide.u32 %out, %r6, 32, %out;
)";

constexpr std::uint64_t out_address = 1ULL << 40;
constexpr auto block_threads = random_launch.block.volume();

using Results = std::vector<std::optional<std::uint32_t>>;

std::vector<std::optional<std::uint16_t>> digests_of(const Results& results) {
    const auto warps = divide_up(block_threads, warp_size);
    std::vector<std::optional<std::uint16_t>> digests(random_launch.grid.volume() * warps * results_per_thread, 0);
    for (std::size_t i = 0; i < results.size(); ++i) {
        const auto thread = i / results_per_thread;
        auto& digest =
            digests[(thread / block_threads * warps + thread % block_threads / warp_size) * results_per_thread +
                    i % results_per_thread];
        digest = digest && results[i]
                     ? std::optional{static_cast<std::uint16_t>(
                           (*results[i] + (std::uint64_t{*digest} << 32) + 1) * 0x9e3779b97f4a7c15 >> 48)}
                     : std::nullopt;
    }
    return digests;
}

struct StoredResults : ptx::Observer {
    void access(const ptx::Access& access) override {
        if (access.area->space != ptx::Space::global || access.values.empty()) return;
        ptx::for_each_lane(access.inside() & access.values[0]->known, [&](unsigned lane) {
            results[access.offsets[lane] / 4] = static_cast<std::uint32_t>(access.values[0]->at(lane));
        });
    }

    Results results = Results(random_results);
};

void replay(unsigned seed, std::istream& answers, Agreement& agreement) {
    constexpr std::uint64_t most_steps = 10000000;
    const auto source = random_kernel(seed);
    const auto program = ptx::parse_kernel(ptx::outline_of(source), "random").value();
    const std::array<std::uint64_t, 2> arguments{out_address, seed};
    const auto find = [](std::uint64_t address) {
        return address == out_address ? std::optional{Extent{address, 4 * random_results}} : std::nullopt;
    };
    const ptx::Scene scene{
        program, random_launch, {reinterpret_cast<const char*>(arguments.data()), sizeof arguments}, {}, find};
    // Random arithmetic does overflow.
    for (const auto& mistake : ptx::dry_run(scene, most_steps).mistakes) {
        if (!mistake.breaks(rule::index_overflow)) agreement.differences += format("{}: a finding. ", seed);
    }
    ptx::Machine machine{scene};
    StoredResults stored;
    const std::array<ptx::Observer*, 1> observers{&stored};
    for (std::uint32_t y = 0; y < random_launch.grid.y; ++y)
        ptx::run_block(machine, {{0, y, 0}, observers, most_steps, ptx::Depth::values});
    bool differs = false;
    for (const auto digest : digests_of(stored.results)) {
        unsigned answer = 0;
        answers >> std::hex >> answer;
        ++agreement.values;
        if (digest) ++agreement.known;
        differs = differs || !answers || (digest && *digest != answer);
    }
    if (differs) agreement.differences += format("{}: another value. ", seed);
}

}  // namespace

// Each result is also an address that is never used, so that the dry run must follow it.
std::string random_kernel(unsigned seed) {
    auto source = std::string{beginning} + Writer{seed}.body() + "ld.param.u32 %t0, [seed]; setp.eq.u32 %q, %t0, -1;\n";
    for (unsigned i = 0; i < results_per_thread; ++i) {
        if (i < 3)
            source += format("mov.b64 {{%t0, %t1}}, %d{0}; add.u32 %r{0}, %r{0}, %t0; xor.b32 %r{0}, %r{0}, %t1;\n", i);
        source += format("st.global.u32 [%out+{}], %r{}; @%q st.shared.u8 [%r{}], 0;\n", 4 * i, i, i);
    }
    return source + "ret; }\n";
}

std::string answer_line(unsigned seed, std::span<const std::uint32_t> results) {
    auto line = std::to_string(seed);
    for (const auto digest : digests_of({results.begin(), results.end()})) line += format(" {:x}", *digest);
    return line + "\n";
}

Agreement replay_answers(const std::string& lines) {
    Agreement agreement;
    std::istringstream answers{lines};
    for (unsigned seed = 0; answers >> std::dec >> seed; ++agreement.kernels) replay(seed, answers, agreement);
    return agreement;
}

}  // namespace launchcheck::testing
