#include "code/source_lines.h"

#include <algorithm>
#include <string_view>

#include "model/text.h"

namespace launchcheck::ptx {
namespace {

// A toolkit may be installed anywhere, so its headers are known by what follows "include/". NVRTC's have no folder.
bool is_library_file(std::string_view path) {
    constexpr std::string_view include = "/include/";
    if (contains_any(path, {"/site-packages/", "/dist-packages/", "-linux/include/"}) ||
        path.starts_with("/usr/include/"))
        return true;
    const auto at = path.rfind(include);
    if (at == std::string_view::npos) return path.starts_with("__nv_");
    constexpr auto prefixes = std::to_array<std::string_view>({"crt/",
                                                               "cccl/",
                                                               "cuda/",
                                                               "cub/",
                                                               "thrust/",
                                                               "cutlass/",
                                                               "cute/",
                                                               "c++/",
                                                               "cooperative_groups",
                                                               "cuda_fp",
                                                               "cuda_bf",
                                                               "cuda_pipeline",
                                                               "cuda_awbarrier",
                                                               "sm_",
                                                               "device_atomic",
                                                               "device_functions",
                                                               "curand_",
                                                               "texture_",
                                                               "surface_",
                                                               "vector_functions",
                                                               "__clang_cuda"});
    return std::ranges::any_of(prefixes,
                               [&](auto prefix) { return path.substr(at + include.size()).starts_with(prefix); });
}

std::array<std::uint32_t, 3> read_position(PtxTokens& tokens) {
    std::array<std::uint32_t, 3> position{};
    for (auto& part : position) part = to_dimension(number_in(tokens.next()).value_or(0));
    return position;
}

}  // namespace

SourceLines::SourceLines(const std::map<std::uint32_t, std::string>& files) {
    for (const auto& [index, path] : files) {
        if (is_library_file(path)) library_files_.push_back(index);
    }
}

Location SourceLines::plain(const Position& position) const {
    return {position[0], position[1], !std::ranges::binary_search(library_files_, position[0])};
}

// It may go on with ", function_name LABEL, inlined_at FILE LINE COLUMN". That caller's own directive came before.
void SourceLines::read(PtxTokens& tokens) {
    const auto position = read_position(tokens);
    auto location = plain(position);
    while (tokens.accept(",")) {
        if (tokens.next() != "inlined_at") {
            tokens.next();
            if (tokens.accept("+")) tokens.next();
            continue;
        }
        const auto caller = read_position(tokens);
        if (location.is_users && location.line != 0) continue;
        const auto found = plain(caller).is_users ? latest_.end() : latest_.find(caller);
        location = found == latest_.end() ? plain(caller) : found->second;
    }
    if (!plain(position).is_users) latest_[position] = location;
    if (location.line != 0) current_ = location;
}

std::uint32_t SourceLines::current(std::vector<Location>& locations) const {
    if (locations.empty() || locations.back().line != current_.line || locations.back().file != current_.file)
        locations.push_back(current_);
    return to_dimension(locations.size() - 1);
}

}  // namespace launchcheck::ptx
