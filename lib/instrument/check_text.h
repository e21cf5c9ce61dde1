// The PTX that checks one access. A thread keeps its first bad access in registers, or its first bad write. Nothing
// here branches, so the compiler can still start many loads at once.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "instrument/plan.h"
#include "instrument/statement.h"

namespace launchcheck::ptx {

inline constexpr std::string_view table_name = "launchcheck_table";

// What the instrumented kernel's module declares for them: where bad reads and writes go.
std::string check_variables();

// For the start of each function that has the table.
std::string check_registers();

// "[launchcheck_table+16]", for word 2.
std::string table_word(std::size_t word);

// Sets %lc_base to where the check's shared variable begins, and %lc_size to its bytes. Both end in the width.
std::string load_shared(const Plan& plan, const AccessCheck& check, unsigned width);

// Sets the predicate `result` to whether a 64-bit address lies in a range. It may be combined with its old value.
std::string test_range(const Plan& plan, std::uint32_t range, std::string_view address, std::string_view result,
                       std::string_view combine = "");

// What takes the place of the statement.
std::string checked_statement(const Program& program, const Plan& plan, std::uint32_t instruction,
                              StatementText statement);

}  // namespace launchcheck::ptx
