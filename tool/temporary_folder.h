#pragma once

#include <filesystem>

namespace launchcheck {

// A new folder that only this user can enter. It is removed with all that it holds.
class TemporaryFolder {
public:
    // Throws InputError.
    explicit TemporaryFolder(const std::filesystem::path& parent = usual_parent());
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    // TMPDIR, or /tmp.
    static std::filesystem::path usual_parent();

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

}  // namespace launchcheck
