// The JSON documents. Each has a file of its own.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/device_sheet.h"
#include "model/explained.h"
#include "model/inspection.h"
#include "model/report.h"
#include "report/paths.h"

namespace launchcheck {

inline constexpr int schema_version = 1;

std::string to_json(const Report& report, const SourceRoot& root);
std::string to_json(const Explained& explained);
std::string to_json(const Inspection& inspection, const SourceRoot& root);

// A profile, which lib/devices reads.
std::string to_json(const std::vector<DeviceSheet>& sheets);

// A saved report of this or any earlier release. Throws InputError.
Report report_from_json(std::string_view source, const SourceRoot& root);

}  // namespace launchcheck
