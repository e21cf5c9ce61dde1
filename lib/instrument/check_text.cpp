#include "instrument/check_text.h"

#include <algorithm>

#include "model/text.h"

namespace launchcheck::ptx {
namespace {

std::string test_shared(const Plan& plan, const AccessCheck& check, unsigned width) {
    return load_shared(plan, check, width) + format(R"(
sub.s{0} %lc_offset{0}, %lc_address{0}, %lc_base{0};
sub.s{0} %lc_size{0}, %lc_size{0}, {1};
max.s{0} %lc_size{0}, %lc_size{0}, 0;
setp.lt.u{0} %lc_good, %lc_offset{0}, %lc_size{0};)",
                                                    width, check.shared_bytes - 1);
}

std::string test_bounds(const Plan& plan, const AccessCheck& check, unsigned width) {
    if (check.shared) return test_shared(plan, check, width);
    std::string ptx;
    for (const auto range : check.ranges)
        ptx += test_range(plan, range, "%lc_address64", "%lc_good", ptx.empty() ? "" : "or");
    if (check.allows_non_global)
        ptx += "\nisspacep.global %lc_if, %lc_address64;\nor.pred %lc_good, %lc_good, !%lc_if;";
    return ptx;
}

// Accesses with one base share this test, unless an offset is odd.
std::string test_alignment(std::string_view address, unsigned width, std::uint32_t bytes) {
    if (bytes == 1) return "";
    return format(
        "\ncvt.u32.u{} %lc_bits, {};\nand.b32 %lc_bits, %lc_bits, {};\nsetp.eq.and.u32 %lc_good, %lc_bits, 0, "
        "%lc_good;",
        width, address, bytes - 1);
}

std::string keep_if_first(const CheckedAccess& access, std::uint32_t instruction, unsigned width) {
    return format(R"(
setp.lt.and.u32 %lc_if, %lc_access, {0}, %lc_bad;
selp.b32 %lc_access, {1}, %lc_access, %lc_if;
cvt.s64.s{2} %lc_offset64, %lc_address{2};
selp.b64 %lc_kept, %lc_offset64, %lc_kept, %lc_if;)",
                  access.writes ? write_bit : 1,
                  (access.writes ? write_bit : 0) | access.check << check_shift | (instruction + 1), width);
}

// A guard would do, but the compiler takes it for a branch. It then fuses other multiplications and additions than in
// the kernel, and the results differ in their last bits. Only shared memory has no place that is harmless to write.
std::string turn_away_if_bad(const CheckedAccess& access, bool is_shared, unsigned width, StatementText statement) {
    if (is_shared && access.writes) {
        const auto guarded =
            statement.guard.empty() ? "" : format("\nand.pred %lc_good, %lc_good, {};", statement.guard);
        return guarded + "\n@%lc_good " + statement.action();
    }
    const auto address = format("%lc_address{}", width);
    const auto harmless = is_shared ? format("%lc_base{}", width) : access.writes ? "%lc_sink" : "%lc_zeros";
    statement.address() = {"[", address, "]"};
    return format("\nselp.b{0} {1}, {2}, {1}, %lc_bad;\n{3}", width, address, harmless, statement.whole());
}

std::string zero_results_if_bad(std::span<const Operand> results, const StatementText& statement) {
    std::string ptx;
    for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] && results[i].bits <= 64)
            ptx += format("\nselp.b{0} {1}, 0, {1}, %lc_bad;", results[i].bits, statement.result(i));
    }
    return ptx;
}

// It fills what it does not read with zeros.
std::string copy_nothing_if_bad(Operand size, StatementText copy) {
    const auto ptx = size.bits == 1 ? format("\nor.pred %lc_if, %lc_bad, {};\n", copy.operand(3))
                                    : format("\nselp.b32 %lc_bits, 0, {}, %lc_bad;\n", copy.operand(size ? 3 : 2));
    if (!size) copy.operands.emplace(copy.operands.begin() + 3);
    copy.operands[3] = {size.bits == 1 ? "%lc_if" : "%lc_bits"};
    return ptx + copy.whole();
}

// A copy that reads nothing may have any address.
std::string allow_empty_copy(Operand size, const StatementText& statement) {
    if (!size.is_register()) return "";
    const auto name = statement.operand(3);
    return size.bits == 1 ? format("\nor.pred %lc_good, %lc_good, {};", name)
                          : format("\nsetp.eq.or.u32 %lc_good, {}, 0, %lc_good;", name);
}

}  // namespace

std::string check_variables() {
    return ".global .align 32 .b8 launchcheck_zeros[32];\n.global .align 32 .b8 launchcheck_sink[32];\n";
}

std::string check_registers() {
    return R"(
.reg .pred %lc_good, %lc_bad, %lc_if;
.reg .b32 %lc_access, %lc_bits, %lc_address32, %lc_base32, %lc_offset32, %lc_size32;
.reg .b64 %lc_kept, %lc_zeros, %lc_sink, %lc_address64, %lc_base64, %lc_offset64, %lc_size64;
mov.b32 %lc_access, 0;
mov.b64 %lc_kept, 0;
mov.u64 %lc_zeros, launchcheck_zeros;
mov.u64 %lc_sink, launchcheck_sink;)";
}

std::string table_word(std::size_t word) { return format("[{}+{}]", table_name, 8 * word); }

std::string load_shared(const Plan& plan, const AccessCheck& check, unsigned width) {
    const auto& variable = *plan.origins[*check.shared].variable;
    return format("\n{0}.u{1} %lc_base{1}, {2};\nmov.u32 %lc_size32, {3};\ncvt.u64.u32 %lc_size64, %lc_size32;",
                  check.is_generic ? "cvta.shared" : "mov", width, variable.symbol,
                  variable.size ? std::to_string(*variable.size) : "%dynamic_smem_size");
}

std::string test_range(const Plan& plan, std::uint32_t range, std::string_view address, std::string_view result,
                       std::string_view combine) {
    const auto word = plan.place_of_range(range);
    return format(
               "\nld.param.u64 %lc_base64, {};\nld.param.u64 %lc_size64, {};\nsub.s64 %lc_offset64, {}, %lc_base64;\n",
               table_word(word), table_word(word + 1), address) +
           (combine.empty() ? format("setp.lt.u64 {}, %lc_offset64, %lc_size64;", result)
                            : format("setp.lt.{0}.u64 {1}, %lc_offset64, %lc_size64, {1};", combine, result));
}

std::string checked_statement(const Program& program, const Plan& plan, std::uint32_t instruction,
                              StatementText statement) {
    const auto& code = program.code[instruction];
    const auto& access = plan.accesses.at(instruction);
    const bool is_copy = code.op == Op::copy;
    const auto operands = program.sources_of(code).subspan(is_copy ? 2 : 0);
    const unsigned width = operands[0].bits == 32 ? 32 : 64;
    const auto base = statement.address(is_copy ? 1 : 0)[1];
    const auto address = format("%lc_address{}", width);
    const bool is_even = access.offset % access.bytes == 0;
    const auto& check = plan.checks[access.check];

    auto ptx = format("add.s{} {}, {}, {};", width, address, base, access.offset);
    ptx += test_bounds(plan, check, width);
    ptx += test_alignment(is_even ? base : address, width, access.bytes);
    if (is_copy) ptx += allow_empty_copy(copied_size(program, code), statement);
    ptx += "\nnot.pred %lc_bad, %lc_good;";
    if (code.guard) ptx += format("\nand.pred %lc_bad, %lc_bad, {};", statement.guard);
    ptx += keep_if_first(access, instruction, width);
    if (is_copy) return ptx + copy_nothing_if_bad(copied_size(program, code), statement);
    ptx += turn_away_if_bad(access, check.shared.has_value(), width, statement);
    return check.shared || access.writes
               ? ptx + zero_results_if_bad(
                           program.results_of(code).first(statement.opcode.starts_with("red") ? 0 : code.results),
                           statement)
               : ptx;
}

}  // namespace launchcheck::ptx
