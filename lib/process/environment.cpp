#include "process/environment.h"

#include <sys/stat.h>

#include <array>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <new>
#include <vector>

#include "model/text.h"

namespace launchcheck {

namespace {

struct Start {
    std::vector<std::string> variables;  // Each as NAME=value.
    struct stat error_stream {};
    std::time_t time = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
};

// Never freed: an exit handler may still call CUDA.
constinit const Start* process_start = nullptr;

}  // namespace

void remember_start() noexcept {
    try {
        auto* const start = new Start;
        fstat(STDERR_FILENO, &start->error_stream);
        process_start = start;
        for (char** each = environ; each && *each; ++each) {
            if (std::string_view{*each}.starts_with("LAUNCHCHECK_")) start->variables.emplace_back(*each);
        }
    } catch (const std::bad_alloc&) {  // The present variables must do.
    }
}

std::string value_of(const char* variable) {
    if (const char* value = std::getenv(variable)) return value;
    if (!process_start) return {};
    for (const auto& each : process_start->variables) {
        if (each.substr(0, each.find('=')) == variable) return each.substr(each.find('=') + 1);
    }
    return {};
}

std::optional<std::time_t> time_of_start() { return process_start ? std::optional{process_start->time} : std::nullopt; }

std::string host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return replaced(name.data(), "/", "_");
}

bool has_stderr() {
    struct stat now {};
    if (fstat(STDERR_FILENO, &now) != 0) return false;
    return !process_start ||
           (now.st_dev == process_start->error_stream.st_dev && now.st_ino == process_start->error_stream.st_ino);
}

}  // namespace launchcheck
