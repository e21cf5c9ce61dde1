// Runs seeded random kernels of index arithmetic on the GPU and in the dry run. Prints how many addresses there were,
// how many the dry run knew, and how many of those differ.

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "driver_setup.h"
#include "dryrun/parser.h"
#include "dryrun/thread.h"
#include "model/text.h"
#include "scenario.h"

using namespace launchcheck;

namespace {

class Writer {
public:
    explicit Writer(unsigned seed) : random_{seed} {}

    // Each thread stores an address. It also reads from it if `reads` is set, as only the dry run's is.
    std::string kernel() {
        std::string body;
        for (int i = 0; i < 40; ++i) body += step(i);
        return ".version 7.0\n.target sm_75\n.address_size 64\n"
               ".entry random(.param .u64 out, .param .u32 a, .param .u32 reads) {\n"
               ".reg .b32 %r<9>; .reg .b64 %d<9>; .reg .b16 %h<2>; .reg .pred %p<3>;\n"
               "mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ctaid.y; mov.u32 %r4, "
               "%laneid;\n"
               "ld.param.u32 %r5, [a]; mov.u32 %r6, %ntid.x; mov.u32 %r7, %nctaid.x; setp.gt.u32 %p0, %r0, 3; "
               "setp.eq.u32 %p1, %r2, 1;\n"
               "mad.lo.u32 %r8, %r3, %r7, %r2; mad.lo.u32 %r8, %r8, 3, %r1; mad.lo.u32 %r8, %r8, %r6, %r0;\n"
               "cvt.s64.s32 %d0, %r5; cvt.u64.u32 %d1, %r8; cvt.u64.u32 %d2, %r0; cvt.u64.u32 %d3, %r2;\n" +
               body +
               "ld.param.u64 %d4, [out]; mul.wide.u32 %d5, %r8, 8; add.u64 %d5, %d4, %d5;\n"
               "xor.b64 %d6, %d0, %d1; add.u64 %d6, %d6, %d2; mad.wide.s32 %d6, %r0, 3, %d6; mad.wide.u32 %d6, %r1, 5, "
               "%d6;\n"
               "add.u64 %d6, %d4, %d6; st.global.u64 [%d5], %d6; ld.param.u32 %r8, [reads]; setp.ne.u32 %p2, %r8, 0;\n"
               "@%p2 st.global.u8 [%d6], 0; ret; }\n";
    }

private:
    std::string any(std::initializer_list<const char*> words) { return words.begin()[random_() % words.size()]; }
    std::string reg(int bits) { return bits == 32 ? text("%r{}", random_() % 8) : text("%d{}", random_() % 4); }
    std::string value(int bits) {
        return random_() % 4 != 0 ? reg(bits) : std::to_string(static_cast<int>(random_()) >> random_() % 32);
    }
    std::string guard() { return any({"%p0", "!%p0", "%p1", "!%p1"}); }

    std::string step(int number) {
        const int bits = random_() % 3 == 0 ? 64 : 32;
        const auto type = any({"s", "u"}) + std::to_string(bits);
        const std::array words{reg(bits), reg(bits), value(bits), value(bits), reg(32), value(32), reg(64), guard()};
        const auto& [to, a, b, c, narrow, other_narrow, wide, condition] = words;
        switch (random_() % 14) {
            case 0:
                return text("{}.b{} {}, {}, {};\n", any({"and", "or", "xor"}), bits, to, a, b);
            case 1:
                return text("mad.{}.{} {}, {}, {}, {};\n", any({"lo", "hi"}), type, to, a, b, c);
            case 2:
                return text("mul.wide.{}32 {}, {}, {};\n", type[0], wide, narrow, other_narrow);
            case 3:
                return text("{}{} {}, {}, {};\n", any({"shl.b", "shr.s", "shr.u"}), bits, to, a,
                            random_() % (bits + 8));
            case 4:
                return text("{}.{} {}, {}, {};\n", any({"div", "rem"}), type, to, a, 1 + random_() % 1000);
            case 5:
                return text("{}{} {}, {};\n", any({"neg.s", "abs.s", "not.b"}), bits, to, a);
            case 6:
                return text("cvt.{}64.{}32 {}, {};\n", any({"s", "u"}), type[0], wide, narrow);
            case 7:
                return text("cvt.{0}16.u64 %h0, {1}; add.s16 %h0, %h0, 999; cvt.s32.{0}{2} {3}, %h0;\n", type[0], wide,
                            any({"8", "16"}), narrow);
            case 8:
                return text("setp.{}.{}.{} %p{}, {}, {}, {};\n", any({"lt", "le", "gt", "ge", "eq", "ne"}),
                            any({"and", "or", "xor"}), type, number % 2, a, b, condition);
            case 9:
                return text("selp.{} {}, {}, {}, %p{};\n", type, to, a, b, number % 2);
            case 10:
                return text("bfe.{} {}, {}, {}, {};\n", type, to, a, random_() % 16, 1 + random_() % 16);
            case 11:
                return text("@{0} bra skip{1}; add.{2} {3}, {4}, {5}; skip{1}:\n", condition, number, type, to, a, b);
            default:
                return text("@{} {}.{} {}, {}, {};\n", condition, any({"add", "sub", "mul.lo", "mul.hi", "min", "max"}),
                            type, to, a, b);
        }
    }

    std::mt19937 random_;
};

}  // namespace

int main() {
    use_device();
    const Launch launch{{3, 2}, {13, 3}};
    std::vector<std::uint64_t> addresses(launch.grid.volume() * launch.block.volume());
    struct {
        CUdeviceptr out;
        unsigned a;
        unsigned reads;
    } given{allocate(8 * addresses.size())};
    const auto find = [&](std::uint64_t address) {
        return address == given.out ? std::optional{Extent{address, 8 * addresses.size()}} : std::nullopt;
    };
    int all = 0;
    int known = 0;
    int different = 0;
    for (unsigned seed = 0; seed < 500; ++seed) {
        const auto source = Writer{seed}.kernel();
        CUmodule module = nullptr;
        require(cuModuleLoadData(&module, source.c_str()));
        given = {given.out, seed * 0x9e3779b9, 0};
        std::array<void*, 3> arguments{&given.out, &given.a, &given.reads};
        require(
            cuLaunchKernel(function_of(module, "random"), 3, 2, 1, 13, 3, 1, 0, nullptr, arguments.data(), nullptr));
        require(cuMemcpyDtoH(addresses.data(), given.out, 8 * addresses.size()));
        require(cuModuleUnload(module));

        given.reads = 1;
        const auto program = ptx::parse_kernel(ptx::outline_of(source), "random").value();
        const ptx::Scene scene{program, launch, {reinterpret_cast<const char*>(&given), sizeof given}, {}, find};
        for (unsigned i = 0; i < addresses.size(); ++i, ++all) {
            const auto run = ptx::run_thread(scene, {{i / 39 % 3, i / 117, 0}, {i % 13, i / 13 % 3, 0}}, 1000);
            if (run.accesses.size() != 2 || !run.accesses[1].address.known) continue;
            ++known;
            if (run.accesses[1].address.bits != addresses[i] && different++ == 0) std::fputs(source.c_str(), stderr);
        }
    }
    for (const int count : {all, known, different}) show(count);
}
