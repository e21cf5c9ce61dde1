#include "model/names.h"

#include <csignal>

#include "model/text.h"

namespace launchcheck {

namespace {

struct SignalRow {
    int number;
    const char* name;
};
constexpr auto signal_rows = std::to_array<SignalRow>({{SIGHUP, "SIGHUP"},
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

}  // namespace

std::string signal_name(int signal) {
    for (const auto& row : signal_rows) {
        if (row.number == signal) return row.name;
    }
    return format("signal {}", signal);
}

std::optional<int> signal_named(std::string_view name) {
    for (int signal = 1; signal < NSIG; ++signal) {
        if (signal_name(signal) == name) return signal;
    }
    return std::nullopt;
}

}  // namespace launchcheck
