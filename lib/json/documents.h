// The JSON documents: reports, profiles, and the answers of `explain` and `inspect`. The readers throw InputError.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/answers.h"
#include "model/device.h"
#include "model/report.h"

namespace launchcheck {

inline constexpr unsigned schema_version = 1;

// Changes the path of each source file and module on its way into or out of a document.
using PathMap = std::function<std::string(const std::string&)>;

std::string to_json(const Report& report, const PathMap& paths = {});
// A saved report of this or any earlier release.
Report report_from_json(std::string_view source, const PathMap& paths = {});

std::string to_json(const std::vector<DeviceSheet>& sheets);
std::vector<DeviceSheet> read_profile(std::string_view source);

std::string to_json(const Explained& explained);
std::string to_json(const Inspection& inspection, const PathMap& paths);

}  // namespace launchcheck
