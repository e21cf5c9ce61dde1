#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/input.h"
#include "model/launch.h"
#include "model/text.h"
#include "settings/settings.h"

namespace launchcheck {

// The values of options. Each function throws an InputError that names the option.

// Decimal, or hexadecimal after 0x.
std::uint64_t parse_number(std::string_view option, std::string_view typed, std::uint64_t least, std::uint64_t most);

// A number, which may end in K, M or G for a power of 1024, and in B or iB, in either case.
std::uint64_t parse_bytes(std::string_view option, std::string_view typed, std::uint64_t most);

// "32,32", "32x32", "(32, 32, 1)" or "dim3(32, 32)". A dimension that is left out is 1.
Dim3 parse_size(std::string_view option, std::string_view typed);

// The options that commands share with each other or with the preloaded library.

inline constexpr const char* verbose_variable = "LAUNCHCHECK_VERBOSE";

// An option's values, and the flag or the variable by which they came.
struct Given {
    std::string_view name;
    std::vector<std::string> values;

    const std::string& value() const { return values.back(); }
};

struct Option {
    // Which commands take it. A command of one scope takes the options of the scopes before it too.
    enum class Scope : std::uint8_t { any, files, gate, job, run };

    Scope scope = Scope::run;
    std::string_view flag;
    const char* variable = nullptr;  // `run` and the library read it.
    std::string value_name;          // Empty for a switch, whose value is 1 or 0.
    bool repeats = false;
    std::string_view help;

    // These two throw InputError.
    void (*parse)(Settings&, const Given&) = nullptr;
    // For an option that acts inside the program: sets the variable by which `run` tells the library.
    void (*hand_on)(const Option&, const Given&, const Settings&) = nullptr;
};

// In the order in which they are parsed.
std::vector<Option> options();

// What was typed, by flag.
using TypedOptions = std::map<std::string_view, std::vector<std::string>>;

// These throw InputError.
Settings parse_settings(const TypedOptions& typed);
void hand_on_to_program(const TypedOptions& typed, const Settings& settings);

}  // namespace launchcheck
