// One function of an instrumented kernel: the kernel's own text, with its checks put in.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "instrument/plan.h"

namespace launchcheck::ptx {

struct Rewriting {
    const Outline& outline;
    const Listing& listing;
    const Plan& plan;
    std::vector<bool> has_table;  // By function.
};

// From after .entry or .func. Both throw InputError.
std::string head_text(const Rewriting& rewriting, std::uint32_t function);
std::string body_text(const Rewriting& rewriting, std::uint32_t function);

}  // namespace launchcheck::ptx
