#include "instrument/report_text.h"

#include <vector>

#include "instrument/check_text.h"
#include "model/text.h"

namespace launchcheck::ptx {
namespace {

constexpr unsigned distance_bits = 24;

std::string head_word(std::size_t offset) { return table_word(offset / 8); }

// Takes the buffer in %lc_base64 and %lc_word, if it is one of this check and the nearest so far.
std::string consider_buffer(std::uint32_t check) {
    return format(R"(
sub.s64 %lc_offset64, %lc_kept, %lc_base64;
shr.u64 %lc_size64, %lc_word, {};
sub.s64 %lc_size64, %lc_offset64, %lc_size64;
not.b64 %lc_key, %lc_offset64;
max.s64 %lc_key, %lc_key, %lc_size64;
max.s64 %lc_key, %lc_key, 0;
setp.eq.u32 %lc_if, %lc_check, {};
setp.lt.and.u64 %lc_if, %lc_key, %lc_distance, %lc_if;
selp.b64 %lc_distance, %lc_key, %lc_distance, %lc_if;
selp.b64 %lc_at, %lc_offset64, %lc_at, %lc_if;
selp.b64 %lc_note, %lc_word, %lc_note, %lc_if;)",
                  BufferNote::size_shift, check);
}

std::string find_nearest_buffer(const Plan& plan, const std::set<std::uint32_t>& checks) {
    auto ptx = format(
        "\nbfe.u32 %lc_check, %lc_access, {}, {};\nmov.b64 %lc_distance, -1;\nmov.b64 %lc_at, 0;\nmov.b64 %lc_note, 0;",
        check_shift, check_bits);
    for (const auto index : checks) {
        const auto& check = plan.checks[index];
        if (check.shared) {
            ptx += load_shared(plan, check, 64) +
                   format("\nmad.lo.u64 %lc_word, %lc_size64, {}, {};", 1U << BufferNote::size_shift,
                          BufferNote::of(0, *check.shared).bits) +
                   consider_buffer(index);
        }
        for (const auto range : check.ranges) {
            const auto word = plan.place_of_range(range);
            ptx += format("\nld.param.u64 %lc_base64, {};\nld.param.u64 %lc_word, {};", table_word(word),
                          table_word(word + 2)) +
                   consider_buffer(index);
        }
    }
    return ptx;
}

// Sets %lc_slot to the number of its record, and %lc_key to a number that is larger for a later launch, and within a
// launch for a nearer access.
std::string find_slot_and_key() {
    return format(R"(
shr.u64 %lc_size64, %lc_note, {0};
add.u64 %lc_size64, %lc_size64, {1};
and.b64 %lc_size64, %lc_size64, -{11};
setp.lt.u64 %lc_if, %lc_at, %lc_size64;
selp.u64 %lc_slot, {2}, {3}, %lc_if;
setp.ge.u32 %lc_if, %lc_access, {4};
selp.u64 %lc_slot, {5}, %lc_slot, %lc_if;
ld.param.u64 %lc_key, {6};
and.b64 %lc_word, %lc_key, {7};
mad.lo.u64 %lc_slot, %lc_word, {8}, %lc_slot;
min.u64 %lc_distance, %lc_distance, {9};
sub.u64 %lc_distance, {9}, %lc_distance;
shl.b64 %lc_key, %lc_key, {10};
or.b64 %lc_key, %lc_key, %lc_distance;)",
                  BufferNote::size_shift, padded_to - 1, static_cast<int>(CheckedKind::read_in_padding),
                  static_cast<int>(CheckedKind::other_read), write_bit, static_cast<int>(CheckedKind::write),
                  head_word(offsetof(TableHead, serial)), record_slots - 1, access_kinds, (1U << distance_bits) - 1,
                  distance_bits, padded_to);
}

std::string write_record() {
    const auto pair = [](std::string_view low, std::string_view high) {
        return format("mov.u32 %lc_bits, {};\nmov.u32 %lc_check, {};\nmov.b64 %lc_word, {{%lc_bits, %lc_check}};", low,
                      high);
    };
    std::vector<std::string> words{format("ld.param.u64 %lc_word, {};", head_word(offsetof(TableHead, serial))),
                                   format("ld.param.u64 %lc_word, {};", head_word(offsetof(TableHead, caller))),
                                   "mov.b64 %lc_word, %lc_at;", "mov.b64 %lc_word, %lc_note;",
                                   pair("%lc_access", "%dynamic_smem_size")};
    for (const auto* name : {"ctaid", "tid"}) {
        for (const char axis : {'x', 'y', 'z'})
            words.push_back(pair(format("%{}.{}", name, axis), format("%n{}.{}", name, axis)));
    }
    words.emplace_back("mov.b64 %lc_word, %lc_size64;");

    auto ptx = format(
        "\nld.param.u64 %lc_base64, {};\nmad.lo.u64 %lc_base64, %lc_slot, {}, %lc_base64;\nmov.b64 %lc_size64, 0;",
        head_word(offsetof(TableHead, records)), sizeof(AccessRecord));
    for (std::size_t i = 0; i < words.size(); ++i)
        ptx +=
            format("\n{}\nst.volatile.global.u64 [%lc_base64+{}], %lc_word;\nadd.u64 %lc_size64, %lc_size64, %lc_word;",
                   words[i], 8 * i);
    return ptx +
           format("\nmembar.sys;\nld.param.u64 %lc_base64, {};\nst.volatile.global.u32 [%lc_base64], 1;\nmembar.sys;",
                  head_word(offsetof(TableHead, flag)));
}

}  // namespace

std::string report_variables() {
    return format(".global .align 8 .u64 launchcheck_keys[{}];\n.global .align 4 .u32 launchcheck_lock;\n",
                  record_slots * access_kinds);
}

// Millions of threads may come here, and host memory is slow. So a thread writes only while its key is the largest.
// The lock is freed within the loop that takes it, since the lanes of a warp may run in step.
std::string report_text(const Plan& plan, const std::set<std::uint32_t>& checks, std::string_view guard) {
    return format(R"({{
.reg .b32 %lc_check;
.reg .b64 %lc_word, %lc_key, %lc_keys, %lc_distance, %lc_at, %lc_note, %lc_slot;
setp.ne.u32 %lc_if, %lc_access, 0;{}
@!%lc_if bra launchcheck_done;{}{}
mov.u64 %lc_keys, launchcheck_keys;
mad.lo.u64 %lc_keys, %lc_slot, 8, %lc_keys;
atom.global.max.u64 %lc_word, [%lc_keys], %lc_key;
setp.ge.u64 %lc_if, %lc_word, %lc_key;
@%lc_if bra launchcheck_done;
launchcheck_again:
atom.global.cas.b32 %lc_bits, [launchcheck_lock], 0, 1;
setp.eq.u32 %lc_good, %lc_bits, 0;
membar.gl;
ld.volatile.global.u64 %lc_word, [%lc_keys];
setp.eq.u64 %lc_bad, %lc_word, %lc_key;
and.pred %lc_if, %lc_good, %lc_bad;
@!%lc_if bra launchcheck_written;{}
launchcheck_written:
@%lc_good st.volatile.global.u32 [launchcheck_lock], 0;
and.pred %lc_if, %lc_bad, !%lc_good;
@%lc_if bra launchcheck_again;
launchcheck_done:
}}
)",
                  guard.empty() ? "" : format("\nand.pred %lc_if, %lc_if, {};", guard),
                  find_nearest_buffer(plan, checks), find_slot_and_key(), write_record());
}

}  // namespace launchcheck::ptx
