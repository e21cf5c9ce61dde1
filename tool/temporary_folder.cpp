#include "temporary_folder.h"

#include <cerrno>
#include <cstring>

#include "model/input.h"
#include "model/text.h"
#include "process/environment.h"

namespace launchcheck {

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
    std::string name = parent / "launchcheck-XXXXXX";
    if (!mkdtemp(name.data()))
        throw InputError{format("cannot make a folder in {}: {}", parent.string(), std::strerror(errno))};
    path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::usual_parent() {
    const auto chosen = value_of("TMPDIR");
    return std::filesystem::absolute(chosen.empty() ? "/tmp" : chosen);
}

}  // namespace launchcheck
