// A program with its own spdlog, fmt, locale and exceptions, which must all stay its own.

#include <spdlog/spdlog.h>

#include <locale>
#include <stdexcept>
#include <string>

#include "driver_setup.h"

struct Grouped : std::numpunct<char> {
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
};

int main() {
    std::locale::global(std::locale{std::locale::classic(), new Grouped});
    spdlog::set_pattern("%l %v");
    use_device();
    auto* const function = function_of(load_module(TEST_FILES "/images/limits.fatbin"), "plain");
    try {
        const int result = cuLaunchKernel(function, 1, 1, 1, 2000, 1, 1, 0, nullptr, null_argument(), nullptr);
        throw std::runtime_error{fmt::format("{:L} threads gave {}", 2000, result)};
    } catch (const std::exception& error) {
        spdlog::warn("{}", error.what());
    }
}
