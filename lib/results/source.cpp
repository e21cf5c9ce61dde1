#include "results/source.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "model/input_error.h"
#include "model/printable.h"
#include "model/text.h"
#include "model/text_file.h"
#include "process/start.h"

namespace launchcheck {
namespace {

void quote(Frame& frame, const SourceTimes& times) {
    constexpr std::uint64_t largest_source = 16 << 20;
    // Python reads a file at some time after its start.
    auto built_at = frame.built_at || !frame.file.ends_with(".py") ? frame.built_at : time_of_start();
    // A binary that was copied has the time of the copy, but its line table still has the source's.
    if (const auto compiled = times.find(frame.file); built_at && compiled != times.end())
        built_at = std::min(*built_at, compiled->second);
    // A relative path was relative to a folder that we do not know.
    if (!frame.line || !built_at || !frame.file.starts_with('/')) return;
    std::error_code missing;
    const std::string path = std::filesystem::canonical(frame.file, missing);
    struct stat file {};
    if (!is_source_file(path) || stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_mtime > *built_at)
        return;
    try {
        frame.source = line_of(read_whole_file(path, largest_source), *frame.line);
    } catch (const InputError&) {  // The finding does without it.
    }
}

template <class Visit>
void for_each_shown(Finding& finding, const Visit& visit) {
    const auto in_optional = [&](std::optional<Frame>& frame) {
        if (frame) visit(*frame);
    };
    const auto in_site = [&](Site& site) {
        if (!site.stack.empty()) visit(site.stack.front());
        in_optional(site.python);
    };
    in_site(finding.site);
    if (finding.witness) in_optional(finding.witness->location);
    for (auto& call : finding.related) in_optional(call.location);
    for (std::size_t i = 0; i < std::min(finding.suspects.size(), suspects_shown); ++i)
        in_site(finding.suspects[i].site);
}

}  // namespace

bool is_source_file(std::string_view path) {
    constexpr std::string_view endings =
        "cu cuh c cc cp cpp cxx c++ cppm ixx h hh hp hpp hxx h++ inl ipp tpp tcc hip cl ptx "
        "py pyx pxd pxi f for f77 f90 f95 f03 f08 cuf rs go jl zig d mojo swift";
    const auto dot = path.rfind('.');
    return dot != std::string_view::npos &&
           std::ranges::count(split(endings, ' '), lower_case(path.substr(dot + 1))) != 0;
}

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

void quote_source(Finding& finding, const SourceTimes& times) {
    for_each_shown(finding, [&](Frame& frame) { quote(frame, times); });
}

void remove_quotes(Finding& finding) {
    for_each_shown(finding, [](Frame& frame) { frame.source.clear(); });
}

}  // namespace launchcheck
