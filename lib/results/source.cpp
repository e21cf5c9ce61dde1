#include "results/source.h"

#include <sys/stat.h>

#include <filesystem>
#include <span>

#include "model/input.h"
#include "process/environment.h"

namespace launchcheck {
namespace {

enum class Places : std::uint8_t { all, shown };

// People are shown only the first frame of a stack, and the first suspects.
template <class Visit>
void for_each_frame(Finding& finding, Places places, const Visit& visit) {
    const auto first = [&](auto& items, std::size_t shown) {
        return std::span{items}.first(places == Places::all ? items.size() : std::min(shown, items.size()));
    };
    const auto in_optional = [&](std::optional<Frame>& frame) {
        if (frame) visit(*frame);
    };
    const auto in_site = [&](Site& site) {
        for (auto& frame : first(site.stack, 1)) visit(frame);
        in_optional(site.python);
        in_optional(site.library);
    };
    in_site(finding.site);
    for (auto& call : finding.related) {
        in_optional(call.location);
        in_optional(call.library);
    }
    for (auto& suspect : first(finding.suspects, suspects_shown)) {
        in_site(suspect.site);
        for (auto& frame : first(suspect.other_lines, suspects_shown)) visit(frame);
    }
    if (finding.witness) in_optional(finding.witness->location);
}

// Python gives code with no file a name such as <stdin>.
bool is_relative(const std::string& path) { return !path.empty() && path.front() != '/' && path.front() != '<'; }

std::filesystem::path repository_around(const std::filesystem::path& start) {
    std::error_code ignored;
    for (auto folder = start; folder.has_relative_path(); folder = folder.parent_path()) {
        if (std::filesystem::exists(folder / ".git", ignored)) return folder;
    }
    return start;
}

void quote(Frame& frame, const SourceTimes& times) {
    constexpr std::uint64_t largest_source = 16 << 20;  // The program waits while the whole file is read.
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

}  // namespace

std::string display_path(const std::string& path) {
    if (!path.starts_with('/')) return path;
    std::error_code ignored;
    const auto here = std::filesystem::current_path(ignored).string() + "/";
    return here.size() > 1 && path.starts_with(here) ? path.substr(here.size()) : path;
}

SourceRoot::SourceRoot(const std::string& chosen) {
    std::error_code ignored;
    const auto here = std::filesystem::current_path(ignored);
    folder_ = chosen.empty() ? repository_around(here) : std::filesystem::weakly_canonical(here / chosen, ignored);
    if (!folder_.ends_with('/')) folder_ += '/';
}

std::string SourceRoot::relative(const std::string& path) const {
    if (!path.starts_with('/') || folder_ == "/") return path;
    if (path.starts_with(folder_)) return path.substr(folder_.size());
    // A compiler notes the path as the shell had it, which may lead through a link.
    const auto [entry, is_new] = resolved_.try_emplace(path, path);
    std::error_code ignored;
    const auto real = is_new ? std::filesystem::weakly_canonical(path, ignored).string() : "";
    if (real.starts_with(folder_)) entry->second = real.substr(folder_.size());
    return entry->second;
}

Finding SourceRoot::relative(Finding finding) const {
    for_each_frame(finding, Places::all, [&](Frame& frame) {
        frame.file = relative(frame.file);
        frame.module = relative(frame.module);
    });
    return finding;
}

PathMap SourceRoot::to_relative() const {
    return [this](const std::string& path) { return relative(path); };
}

PathMap SourceRoot::to_whole() const {
    return [this](const std::string& path) { return is_relative(path) && folder_ != "/" ? folder_ + path : path; };
}

const Frame* anchor_of(const Finding& finding) {
    std::vector<const Frame*> candidates;
    const auto add = [&](const Site& site) {
        for (const auto& frame : site.stack) candidates.push_back(&frame);
        if (site.python) candidates.push_back(&*site.python);
    };
    add(finding.site);
    if (finding.witness && finding.witness->location) candidates.push_back(&*finding.witness->location);
    if (!finding.suspects.empty()) add(finding.suspects.front().site);
    for (const auto* frame : candidates) {
        if (frame->line && is_relative(frame->file)) return frame;
    }
    return candidates.empty() ? nullptr : candidates.front();
}

bool is_source_file(std::string_view path) {
    constexpr std::string_view endings =
        "cu cuh c cc cp cpp cxx c++ cppm ixx h hh hp hpp hxx h++ inl ipp tpp tcc hip cl ptx "
        "py pyx pxd pxi f for f77 f90 f95 f03 f08 cuf rs go jl zig d mojo swift";
    const auto dot = path.rfind('.');
    return dot != std::string_view::npos &&
           std::ranges::count(split(endings, ' '), lower_case(path.substr(dot + 1))) != 0;
}

std::string line_of(std::string_view content, std::uint32_t number) {
    constexpr std::size_t most_characters = 100;  // With its margin, a quote fits a screen's line.
    content = without_byte_order_mark(content);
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
    for_each_frame(finding, Places::shown, [&](Frame& frame) { quote(frame, times); });
}

void remove_quotes(Finding& finding) {
    for_each_frame(finding, Places::shown, [](Frame& frame) { frame.source.clear(); });
}

}  // namespace launchcheck
