#include "results/source.h"

#include <sys/stat.h>

#include <algorithm>

#include "model/input_error.h"
#include "model/printable.h"
#include "model/text.h"
#include "model/text_file.h"
#include "process/start.h"

namespace launchcheck {
namespace {

void quote(Frame& frame) {
    constexpr std::uint64_t largest_source = 16 << 20;
    // Python reads a file at some time after its start.
    const auto built_at = frame.built_at || !frame.file.ends_with(".py") ? frame.built_at : time_of_start();
    // A relative path was relative to a folder that we do not know.
    if (!frame.line || !built_at || !frame.file.starts_with('/')) return;
    struct stat file {};
    if (stat(frame.file.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_mtime > *built_at) return;
    try {
        frame.source = line_of(read_whole_file(frame.file, largest_source), *frame.line);
    } catch (const InputError&) {  // The finding does without it.
    }
}

void quote(std::optional<Frame>& frame) {
    if (frame) quote(*frame);
}

void quote(Site& site) {
    if (!site.stack.empty()) quote(site.stack.front());
    quote(site.python);
}

}  // namespace

std::string line_of(std::string_view content, std::uint32_t number) {
    constexpr std::size_t most_characters = 100;
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (content.starts_with(byte_order_mark)) content.remove_prefix(byte_order_mark.size());
    const auto is_line_end = [](char each) { return each == '\n' || each == '\r'; };
    for (; number > 1 && !content.empty(); --number) {
        content = {std::ranges::find_if(content, is_line_end), content.end()};
        content.remove_prefix(std::min<std::size_t>(content.starts_with("\r\n") ? 2 : 1, content.size()));
    }
    if (number != 1) return "";
    const auto line = trimmed({content.begin(), std::ranges::find_if(content, is_line_end)});
    const auto shown = first_characters(line, most_characters);
    return replaced(shown, "\t", " ") + (shown.size() < line.size() ? "..." : "");
}

void quote_source(Finding& finding) {
    quote(finding.site);
    if (finding.witness) quote(finding.witness->location);
    for (auto& call : finding.related) quote(call.location);
    for (std::size_t i = 0; i < std::min(finding.suspects.size(), suspects_shown); ++i) quote(finding.suspects[i].site);
}

}  // namespace launchcheck
