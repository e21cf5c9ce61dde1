// The PTX that checks one access, and that by which a thread reports the bad access that it has kept.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "instrument/plan.h"

namespace launchcheck::ptx {

inline constexpr std::string_view table_name = "launchcheck_table";

// What the instrumented kernel's module declares: where bad reads and writes go, and what orders the reports.
std::string check_variables();

// For the start of each function that has the table.
std::string check_registers();

// "[launchcheck_table+16]", for word 2.
std::string table_word(std::size_t word);
// The same, for an offset in TableHead.
std::string head_word(std::size_t offset);

// Makes %lc_if hold only where the guard does too, if there is one.
std::string with_guard(std::string_view guard);

// Tells the host that there is something to read.
std::string raise_flag();

// Sets the predicate `result` to whether a 64-bit address lies in a range. It may be combined with its old value.
std::string test_range(const Plan& plan, std::uint32_t range, std::string_view address, std::string_view result,
                       std::string_view combine = "");

// What takes the place of the statement.
std::string checked_statement(const Program& program, const Plan& plan, std::uint32_t instruction, Statement statement,
                              bool drops_bad_access);

// For where a thread ends or its function returns. `checks` are those of the function. With a guard, only the threads
// for which the guard holds report.
std::string report_text(const Plan& plan, const std::set<std::uint32_t>& checks, std::string_view guard);

}  // namespace launchcheck::ptx
