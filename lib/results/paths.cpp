#include "results/paths.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace launchcheck {
namespace {

template <class Visit>
void for_each_path(Finding& finding, Visit visit) {
    const auto in_frame = [&](Frame& frame) {
        visit(frame.file);
        visit(frame.module);
    };
    const auto in_optional = [&](std::optional<Frame>& frame) {
        if (frame) in_frame(*frame);
    };
    const auto in_site = [&](Site& site) {
        for (auto& frame : site.stack) in_frame(frame);
        in_optional(site.python);
    };
    in_site(finding.site);
    for (auto& call : finding.related) in_optional(call.location);
    for (auto& suspect : finding.suspects) in_site(suspect.site);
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
    for_each_path(finding, [&](std::string& path) { path = relative(path); });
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

}  // namespace launchcheck
