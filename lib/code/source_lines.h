#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/ptx_tokens.h"
#include "code/program.h"

namespace launchcheck::ptx {

// Follows the .loc directives. Code that was inlined from a library's header gets the line that called it.
class SourceLines {
public:
    explicit SourceLines(const std::map<std::uint32_t, std::string>& files);

    void begin_function() { current_ = {}; }

    // From after ".loc".
    void read(PtxTokens& tokens);

    // Its index in `locations`.
    std::uint32_t current(std::vector<Location>& locations) const;

private:
    using Position = std::array<std::uint32_t, 3>;  // A file, a line and a column.

    Location plain(const Position& position) const;

    std::vector<std::uint32_t> library_files_;
    std::map<Position, Location> latest_;
    Location current_;
};

}  // namespace launchcheck::ptx
