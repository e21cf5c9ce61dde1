#pragma once

// fmt's engine is slow to compile, so text.cpp alone holds it, and other files see only fmt's interface. Its assertions
// would call into the engine.
#define FMT_ASSERT(condition, message) static_cast<void>(sizeof(condition))
#include <fmt/core.h>

#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"
#include "model/dim3.h"
#include "model/launch.h"
#include "model/occupancy.h"

namespace launchcheck {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
std::string text(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    return format_arguments(pattern, fmt::make_format_args(arguments...));
}

// "1 launch", "2 launches".
std::string counted(std::uint64_t count, std::string_view noun);
// "byte 8", or "bytes 8 to 11".
std::string byte_range(std::int64_t first, std::uint64_t count);
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
// The parts between separators. There is always one.
std::vector<std::string_view> split(std::string_view text, char separator);

// "a, b and c".
std::string listed(const std::vector<std::string>& parts);

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

std::string_view trimmed(std::string_view text);
std::string replaced(std::string_view text, std::string_view part, std::string_view by);

// Whether all of `text` fits `pattern`, in which * stands for any text and ? for any one byte. There are no classes
// and no escapes, so a C++ signature matches itself.
bool matches(std::string_view text, std::string_view pattern);

std::string lower_case(std::string_view text);
// Lower-case letters and digits alone.
std::string squashed(std::string_view text);

std::string to_text(Dim3 size);
std::string to_text(const Launch& launch);
std::string to_text(const Device& device);
std::string to_text(Resource resource);
std::vector<std::string> limiting_resources(const Occupancy& occupancy);
// "0-3, 7".
std::string to_text(const std::set<std::uint32_t>& numbers);
// "9.0".
std::string to_text(ComputeCapability capability);
std::optional<ComputeCapability> parse_dotted_capability(std::string_view text);
// "sm_90".
std::string architecture_name(ComputeCapability capability);
// "12.4" for 12040.
std::string cuda_version_name(int version);

}  // namespace launchcheck
