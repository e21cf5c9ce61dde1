#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace launchcheck {

// Sets this process's environment so that the programs that it starts load our library, and keep their records in a
// fresh temporary folder, which lasts as long as this object does.
class Preload {
public:
    Preload();
    Preload(const Preload&) = delete;
    Preload& operator=(const Preload&) = delete;
    ~Preload();

    const std::filesystem::path& records() const { return folder_; }

private:
    std::filesystem::path folder_;
};

// Why the loader will not preload anything into a program, if it will not. The name is looked up in PATH.
std::optional<std::string> preload_obstacle(const std::string& program);

}  // namespace launchcheck
