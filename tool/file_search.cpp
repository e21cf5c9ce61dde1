#include "file_search.h"

#include <filesystem>
#include <set>

#include "binary/image.h"
#include "temporary_folder.h"
#include "wheel.h"

namespace launchcheck {
namespace {

bool may_hold_code(std::string_view name, Bytes start) {
    constexpr std::string_view elf_of_64_bits = "\177ELF\2\1";
    return start.view().starts_with(elf_of_64_bits) || starts_archive(start) || starts_fatbin(start) ||
           name.ends_with(".ptx");
}

// Nothing for a file that has no code to hide. `start` is not that of a file that we read.
std::optional<std::string_view> why_unread(std::string_view name, std::string_view start) {
    const auto ends_in = [&](std::string_view endings) {
        return std::ranges::any_of(split(endings, ' '), [&](auto each) { return name.ends_with(each); });
    };
    if (ends_in(".whl .zip .jar .egg .nupkg .conda .deb .rpm .7z .tar .tgz .tar.gz .tar.bz2 .tar.xz .tar.zst"))
        return "it is an archive, so unpack it first";
    const auto version = name.substr(std::min(name.rfind(".so."), name.size()));
    const bool has_version = !version.empty() && version.find_first_not_of("0123456789.", 4) == std::string_view::npos;
    if (!ends_in(".so .a .o .cubin .fatbin") && !has_version) return std::nullopt;
    if (start.empty()) return "it is empty, or a link to nothing";
    if (start.starts_with("version https://git-lfs")) return "it is a pointer of Git LFS, so run git lfs pull first";
    // A linker's script, such as libc.so, only names other files.
    if (start.starts_with("/*") || start.starts_with("INPUT") || start.starts_with("GROUP")) return std::nullopt;
    return "it is no 64-bit ELF file or archive of them";
}

}  // namespace

void FileSearch::visit(const std::string& path, bool is_named) const {
    try {
        if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return visit_folder(path);
        const MappedFile file{path};
        if (path.ends_with(".whl") || (is_named && starts_wheel(file.bytes()))) return visit_wheel(path, file.bytes());
        if (is_named || may_hold_code(path, file.bytes())) return on_file(path, file, is_named);
        if (const auto why = why_unread(path, file.bytes().view())) on_unread(path, *why);
    } catch (const InputError& error) {
        on_error(path, error);
    }
}

void FileSearch::visit_folder(const std::string& folder) const {
    std::set<std::filesystem::path> paths;
    std::error_code error;
    // A link may lead back to a folder that it lies in.
    std::set<std::filesystem::path> folders{std::filesystem::canonical(folder, error)};
    constexpr auto into_links = std::filesystem::directory_options::follow_directory_symlink;
    for (std::filesystem::recursive_directory_iterator each{folder, into_links, error}; !error && each != end(each);
         each.increment(error)) {
        std::error_code ignored;
        if (each->is_regular_file(ignored)) paths.insert(each->path());
        if (each->is_directory(ignored) && !folders.insert(std::filesystem::canonical(*each, ignored)).second)
            each.disable_recursion_pending();
        if (const auto why = each->exists(ignored) ? std::nullopt : why_unread(each->path().string(), ""))
            on_unread(each->path(), *why);
    }
    // A library has links such as libapp.so.1 beside it.
    std::set<std::filesystem::path> seen;
    for (const auto& path : paths) {
        if (std::error_code ignored; seen.insert(std::filesystem::weakly_canonical(path, ignored)).second)
            visit(path, false);
    }
    if (error) throw InputError{"not all of it can be read: " + error.message()};
}

// A library may have gigabytes, so it is unpacked into a file, whose pages need not stay in memory.
void FileSearch::visit_wheel(const std::string& path, Bytes wheel) const {
    for (const auto& member : wheel_members(wheel)) {
        const auto name = format("{}/{}", path, member.name);
        try {
            if (!member.is_readable()) {
                on_unread(name, format("it is packed by method {}, and we read only deflate", member.method));
            } else if (const auto start = start_of(member); may_hold_code(name, Bytes{start})) {
                const auto unpacked = nameless_file();
                unpack_to(unpacked.get(), member);
                on_file(name, MappedFile{format("/proc/self/fd/{}", unpacked.get())}, false);
            } else if (const auto why = why_unread(name, start)) {
                on_unread(name, *why);
            }
        } catch (const InputError& error) {
            on_error(name, error);
        }
    }
}

}  // namespace launchcheck
