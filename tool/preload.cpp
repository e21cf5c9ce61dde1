#include "preload.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "binary/elf_file.h"
#include "binary/mapped_file.h"
#include "report/choices.h"

namespace launchcheck {
namespace {

namespace fs = std::filesystem;

fs::path library_path() {
    auto path = fs::read_symlink("/proc/self/exe").parent_path() / "liblaunchcheck.so";
    if (!fs::exists(path))
        throw std::runtime_error{text("{} is missing: it belongs beside launchcheck", path.string())};
    return path;
}

fs::path make_temporary_folder() {
    const char* chosen = std::getenv("TMPDIR");
    const auto parent = fs::absolute(chosen && *chosen ? chosen : "/tmp");
    std::string path = parent / "launchcheck-XXXXXX";
    if (!mkdtemp(path.data())) {
        throw std::system_error{errno, std::generic_category(), text("cannot make a folder in {}", parent.string())};
    }
    return path;
}

void put_first(const char* list, const std::string& item) {
    const char* rest = std::getenv(list);
    setenv(list, (rest && *rest ? item + ":" + rest : item).c_str(), 1);
}

std::string found_in_path(const std::string& program) {
    if (program.find('/') != std::string::npos) return program;
    const char* path = std::getenv("PATH");
    std::istringstream folders{path ? path : ""};
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (auto candidate = fs::path{folder} / program; access(candidate.c_str(), X_OK) == 0) return candidate;
    }
    return program;
}

}  // namespace

Preload::Preload() {
    auto library = library_path();
    folder_ = make_temporary_folder();
    // LD_PRELOAD has no way to quote its separators.
    if (library.string().find_first_of(" :") != std::string::npos) {
        fs::create_symlink(library, folder_ / library.filename());
        library = folder_ / library.filename();
    }
    put_first("LD_PRELOAD", library);
    // AddressSanitizer refuses to start behind another library unless it is told that this is meant.
    put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
    setenv(variable::records, folder_.c_str(), 1);
}

Preload::~Preload() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
}

std::optional<std::string> preload_obstacle(const std::string& program) {
    const auto path = found_in_path(program);
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid())) {
        return text("{} is setuid or setgid, so the loader ignores LD_PRELOAD and its launches are not seen", program);
    }
    try {
        const MappedFile file{path};
        if (Elf::starts(file.bytes()) && !Elf{file.bytes()}.has_segment(PT_INTERP)) {
            return text("{} is linked statically, so nothing can be preloaded and its launches are not seen", program);
        }
    } catch (const InputError& error) {
        return text("{} may not take a preloaded library: {}", program, error.what());
    }
    return std::nullopt;
}

}  // namespace launchcheck
