#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/device_sheet.h"
#include "model/explained.h"
#include "model/inspection.h"
#include "model/report.h"

namespace launchcheck {

std::string to_json(const Report& report);

std::string to_json(const Explained& explained);
std::string to_json(const Inspection& inspection);

// A profile, which lib/devices reads.
std::string to_json(const std::vector<DeviceSheet>& sheets);

// A line of a process's record: a finding or a blind spot.
using RecordEntry = std::variant<Finding, std::string>;

std::string to_json_line(const RecordEntry& entry);

// Throws InputError.
RecordEntry from_json_line(std::string_view line);

}  // namespace launchcheck
