// Gives a command's answer to where its options say.

#pragma once

#include <functional>
#include <string>

#include "settings/settings.h"

namespace launchcheck {

// For a command whose answer has no form but text and JSON.
Settings parse_plain_settings(const TypedOptions& typed);

using RenderAnswer = std::function<std::string(const Format&, const Backdrop&)>;

// Writes an answer to each destination; the terminal is `terminal`. One that fails does not cost the others, and is
// then thrown as an InputError.
void deliver(const Settings& settings, int terminal, const RenderAnswer& render);

// To stdout. Returns the exit status.
int deliver_report(Report report, const Settings& settings);

}  // namespace launchcheck
