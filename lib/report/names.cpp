#include "report/names.h"

#include <csignal>
#include <filesystem>

#include "model/text.h"

namespace launchcheck {

std::string signal_name(int signal) {
    struct Row {
        int number;
        const char* name;
    };
    constexpr auto rows = std::to_array<Row>({{SIGHUP, "SIGHUP"},
                                              {SIGINT, "SIGINT"},
                                              {SIGQUIT, "SIGQUIT"},
                                              {SIGILL, "SIGILL"},
                                              {SIGTRAP, "SIGTRAP"},
                                              {SIGABRT, "SIGABRT"},
                                              {SIGBUS, "SIGBUS"},
                                              {SIGFPE, "SIGFPE"},
                                              {SIGKILL, "SIGKILL"},
                                              {SIGSEGV, "SIGSEGV"},
                                              {SIGPIPE, "SIGPIPE"},
                                              {SIGTERM, "SIGTERM"}});
    for (const auto& row : rows) {
        if (row.number == signal) return row.name;
    }
    return text("signal {}", signal);
}

std::string display_path(const std::string& path) {
    std::error_code ignored;
    const auto here = std::filesystem::current_path(ignored).string() + "/";
    return here.size() > 1 && path.starts_with(here) ? path.substr(here.size()) : path;
}

}  // namespace launchcheck
