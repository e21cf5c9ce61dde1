// What people are shown of a finding below its message, in order. Text and HTML each give it their own look.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/finding.h"

namespace launchcheck {

struct Detail {
    enum class Kind : std::uint8_t { place, fact, arguments, note, suspect, more_suspects, fix };

    Kind kind{};
    std::string body;
    bool is_nested = false;        // It belongs to the note or the suspect before it.
    const Frame* frame = nullptr;  // A place's. It lies in the finding.
};

std::vector<Detail> details_of(const Finding& finding);

// A line of source, made printable and cut around the part that matters.
struct MarkedSource {
    std::string before;
    std::string marked;
    std::string after;
};

// The mark is on a launch's <<<...>>>, or else on all the code.
MarkedSource marked_source(const Frame& frame);

}  // namespace launchcheck
