#include "preload.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include "binary/bytes.h"
#include "binary/elf_file.h"
#include "model/text.h"
#include "process/environment.h"

namespace launchcheck {
namespace {

namespace fs = std::filesystem;

// It lies beside the command in a build folder, and in the folder for libraries once it is installed.
fs::path library_path() {
    const auto beside = fs::read_symlink("/proc/self/exe").parent_path();
    const auto installed = (beside / LAUNCHCHECK_LIBRARY_FOLDER).lexically_normal();
    for (const auto& folder : {beside, installed}) {
        if (auto path = folder / "liblaunchcheck.so"; fs::exists(path)) return path;
    }
    throw std::runtime_error{
        format("liblaunchcheck.so is missing: it belongs in {} or {}", beside.string(), installed.string())};
}

void put_first(const char* list, const std::string& item) {
    const auto rest = value_of(list);
    setenv(list, (rest.empty() ? item : item + ":" + rest).c_str(), 1);
}

std::string found_in_path(const std::string& program) {
    if (program.find('/') != std::string::npos) return program;
    std::istringstream folders{value_of("PATH")};
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (auto candidate = fs::path{folder} / program; access(candidate.c_str(), X_OK) == 0) return candidate;
    }
    return program;
}

}  // namespace

Preload::Preload() {
    auto library = library_path();
    // LD_PRELOAD has no way to quote its separators.
    const auto is_usable = [](const fs::path& path) { return path.string().find_first_of(" :") == std::string::npos; };
    if (!is_usable(library)) {
        const auto parent = TemporaryFolder::usual_parent();
        const auto& folder = for_link_.emplace(is_usable(parent) ? parent : "/tmp").path();
        fs::permissions(folder, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
        fs::create_symlink(library, folder / library.filename());
        library = folder / library.filename();
    }
    put_first("LD_PRELOAD", library);
    // AddressSanitizer refuses to start behind another library unless it is told that this is meant.
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}

bool is_program(const std::string& name) { return access(found_in_path(name).c_str(), X_OK) == 0; }

std::optional<std::string> preload_obstacle(const std::string& program) {
    const auto path = found_in_path(program);
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid())) {
        return format("{} is setuid or setgid, so the loader ignores LD_PRELOAD and its launches are not seen",
                      program);
    }
    try {
        const MappedFile file{path};
        if (Elf::starts(file.bytes()) && !Elf{file.bytes()}.has_segment(PT_INTERP)) {
            return format("{} is linked statically, so nothing can be preloaded and its launches are not seen",
                          program);
        }
    } catch (const InputError& error) {
        return format("{} may not take a preloaded library: {}", program, error.what());
    }
    return std::nullopt;
}

}  // namespace launchcheck
