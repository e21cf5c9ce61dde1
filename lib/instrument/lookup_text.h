// The PTX for the pointers that a kernel loads from memory. It is as free of branches as that of check_text.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "instrument/plan.h"

namespace launchcheck::ptx {

// For the start of a function that has the table, after check_registers. It is empty if the kernel has no lookups.
std::string entry_registers(const Plan& plan, const Function& function);

// What follows a statement, to give its results their entries.
std::string entry_steps(const Plan& plan, const Statement& statement);

// Sets %lc_good to whether %lc_address64 lies in the buffer of the access's pointer.
std::string test_entry(const CheckedAccess& access, std::uint32_t instruction, std::string_view guard);

// For when %lc_if tells that the thread keeps this access.
std::string keep_entry(const CheckedAccess& access);

// Sets %lc_base64 and %lc_word to the base and the note of the entry that was kept.
std::string load_kept_entry();

// For where a thread ends. The first thread to have met a pointer into no known buffer tells the host of that.
std::string tell_of_unknown(std::string_view guard);

}  // namespace launchcheck::ptx
