#include "instrument/lookup_text.h"

#include <set>

#include "instrument/buffer_table.h"
#include "instrument/check_text.h"
#include "model/text.h"

namespace launchcheck::ptx {
namespace {

std::string entry_of(std::optional<std::uint32_t> reg) { return reg ? format("%lc_entry{}", *reg) : "0"; }

// Sets %lc_offset64.
std::string address_of_entry(std::string_view number) {
    return format("\nmad.wide.u32 %lc_offset64, {}, {}, %lc_entries;", number, sizeof(BufferEntry));
}

// A binary search, which leaves its answer in %lc_bits.
std::string search_for(std::string_view pointer) {
    std::string ptx = "\nmov.b32 %lc_bits, 0;";
    for (auto step = most_entries / 2; step != 0; step /= 2) {
        ptx += format(R"(
add.u32 %lc_offset32, %lc_bits, {};
min.u32 %lc_offset32, %lc_offset32, %lc_last;{}
ld.global.nc.u64 %lc_base64, [%lc_offset64+{}];
setp.le.u64 %lc_if, %lc_base64, {};
selp.b32 %lc_bits, %lc_offset32, %lc_bits, %lc_if;)",
                      step, address_of_entry("%lc_offset32"), offsetof(BufferEntry, start), pointer);
    }
    return ptx;
}

// Leaves the entry in %lc_bits.
std::string new_entry(const EntryStep& step, const Statement& statement) {
    const auto& sources = step.sources;
    if (step.looks_up) return search_for(statement.result(step.element));
    if (sources.size() == 2)
        return format("\nselp.b32 %lc_bits, {}, {}, {};", entry_of(sources[0]), entry_of(sources[1]),
                      statement.operand(3));
    return format("\nmov.b32 %lc_bits, {};", sources.empty() ? "0" : entry_of(sources[0]));
}

}  // namespace

// A graph's node has no table, since its pointers may be others in each replay.
std::string entry_registers(const Plan& plan, const Function& function) {
    if (!plan.has_lookups()) return "";
    auto ptx = format(R"(
.reg .b32 %lc_last, %lc_unknown, %lc_kept_entry;
.reg .b64 %lc_entries;
ld.param.u64 %lc_entries, {};
ld.param.u32 %lc_last, {};
setp.eq.u64 %lc_if, %lc_entries, 0;
selp.b64 %lc_entries, %lc_zeros, %lc_entries, %lc_if;
mov.b32 %lc_unknown, 0;
mov.b32 %lc_kept_entry, 0;)",
                      table_word(plan.place_of_buffers()), table_word(plan.place_of_buffers() + 1));
    const auto& steps = plan.entries.steps;
    std::set<std::uint32_t> registers;
    for (auto step = steps.lower_bound(function.first); step != steps.lower_bound(function.end); ++step)
        registers.insert(step->second.result);
    for (const auto reg : registers) ptx += format("\n.reg .b32 {0};\nmov.b32 {0}, 0;", entry_of(reg));
    return ptx;
}

std::string entry_steps(const Plan& plan, const Statement& statement) {
    const auto& steps = plan.entries.steps;
    std::string ptx;
    for (auto step = steps.lower_bound(statement.first); step != steps.lower_bound(statement.end); ++step) {
        ptx += new_entry(step->second, statement);
        const auto entry = entry_of(step->second.result);
        ptx += statement.guard.empty() ? format("\nmov.b32 {}, %lc_bits;", entry)
                                       : format("\nand.pred %lc_if, {1}, {1};\nselp.b32 {0}, %lc_bits, {0}, %lc_if;",
                                                entry, statement.guard);
    }
    return ptx;
}

std::string test_entry(const CheckedAccess& access, std::uint32_t instruction, std::string_view guard) {
    return address_of_entry(entry_of(access.loaded_pointer)) + format(R"(
ld.global.nc.v2.u64 {{%lc_base64, %lc_size64}}, [%lc_offset64];
setp.eq.u64 %lc_if, %lc_size64, 0;{}
selp.b32 %lc_unknown, {}, %lc_unknown, %lc_if;
sub.s64 %lc_offset64, %lc_address64, %lc_base64;
setp.ge.u64 %lc_good, %lc_offset64, %lc_size64;
add.s64 %lc_offset64, %lc_offset64, {};
setp.ge.and.u64 %lc_good, %lc_offset64, %lc_size64, %lc_good;)",
                                                                      with_guard(guard), instruction + 1,
                                                                      access.needed - 1);
}

std::string keep_entry(const CheckedAccess& access) {
    return format("\nselp.b32 %lc_kept_entry, {}, %lc_kept_entry, %lc_if;", entry_of(access.loaded_pointer));
}

std::string load_kept_entry() {
    return address_of_entry("%lc_kept_entry") +
           format("\nld.global.nc.v2.u64 {{%lc_base64, %lc_word}}, [%lc_offset64+{}];", offsetof(BufferEntry, base));
}

std::string tell_of_unknown(std::string_view guard) {
    return format(R"({{
setp.ne.u32 %lc_if, %lc_unknown, 0;{}
@!%lc_if bra launchcheck_known;
ld.volatile.global.u32 %lc_bits, [launchcheck_has_told];
setp.ne.u32 %lc_if, %lc_bits, 0;
@%lc_if bra launchcheck_known;
st.volatile.global.u32 [launchcheck_has_told], 1;
ld.param.u64 %lc_base64, {};
st.volatile.global.u32 [%lc_base64+{}], %lc_unknown;{}
launchcheck_known:
}}
)",
                  with_guard(guard), head_word(offsetof(TableHead, records)), offsetof(Reports, unknown_access),
                  raise_flag());
}

}  // namespace launchcheck::ptx
