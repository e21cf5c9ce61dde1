#pragma once

// Writing reports. This also runs inside other people's programs, so it keeps no file open and raises no signal.

#include <optional>
#include <string>
#include <string_view>

#include "model/report.h"
#include "report/choices.h"

namespace launchcheck {

// The format that was asked for, or else the one that the file's name suggests.
Format format_for(std::optional<Format> asked, std::string_view path);

// Whether a watched program's findings go to stderr as text. Otherwise stderr gets only the report, at the end.
inline bool prints_text(Format format, std::string_view output) { return format == Format::text || !output.empty(); }

std::string rendered(const Report& report, Format format, bool colour);

// False, with errno set, if not all was written.
bool write_all(int file, std::string_view content);

// These throw an InputError that names the file.
void replace_file(const std::string& path, std::string_view content);
void append_to_file(const std::string& path, std::string_view content);

// "launchcheck: message", as one line on stderr.
void complain(std::string_view message);

}  // namespace launchcheck
