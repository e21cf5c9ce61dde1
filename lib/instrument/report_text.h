// The PTX by which a thread reports the bad access that it has kept, before it ends or its function returns.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "instrument/plan.h"

namespace launchcheck::ptx {

// What the instrumented kernel's module declares for it.
std::string report_variables();

// `checks` are those of the function. With a guard, it is only for the threads for which that holds.
std::string report_text(const Plan& plan, const std::set<std::uint32_t>& checks, std::string_view guard);

}  // namespace launchcheck::ptx
