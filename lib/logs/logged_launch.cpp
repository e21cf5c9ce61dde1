#include "logs/logged_launch.h"

#include <algorithm>
#include <charconv>

#include "logs/lines.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// Takes the next number off `rest`, past any of `separators`.
template <class Number>
std::optional<Number> take_number(std::optional<std::string_view>& rest, std::string_view separators) {
    if (!rest) return std::nullopt;
    rest->remove_prefix(std::min(rest->find_first_not_of(separators), rest->size()));
    Number value = 0;
    const auto [end, error] = std::from_chars(rest->begin(), rest->end(), value);
    rest->remove_prefix(end - rest->begin());
    return error == std::errc{} ? std::optional{value} : std::nullopt;
}

std::optional<std::uint64_t> number_at(std::optional<std::string_view> rest) {
    return take_number<std::uint64_t>(rest, ": =");
}

std::optional<Dim3> size_at(std::optional<std::string_view> rest) {
    Dim3 size;
    for (const auto axis : axes) {
        const auto value = take_number<std::uint32_t>(rest, ": x,(");
        if (!value) return std::nullopt;
        size[axis] = *value;
    }
    return size;
}

Finding over_kernel_limit(Measure measure) {
    return {.rule = "registers",
            .message = format("a block of {} threads is over this kernel's limit of {}", measure.value, measure.limit),
            .measure = measure,
            .notes = {"A limit below the GPU's own comes from the kernel's registers, or else from its launch bounds."},
            .fix = Fix{format("Launch with at most {} threads in a block.", measure.limit)}};
}

}  // namespace

std::optional<LoggedLaunch> launch_in(std::string_view line) {
    const auto block = size_at(after(line, {"block dimensions", "block dims"}));
    const auto grid = size_at(after(line, {"grid dimensions", "grid dims"}));
    if (!block || !grid) return std::nullopt;
    const auto name = after(line, {"CUDA kernel: "}).value_or("");
    return LoggedLaunch{std::string{name.substr(0, name.find_first_of(" ;"))},
                        {*grid, *block, number_at(after(line, {"shared memory size"})).value_or(0)}};
}

std::optional<Finding> breach_in(std::string_view line) {
    if (auto rest = after(line, {"threads per block exceeds kernel limit"})) {
        const auto value = take_number<std::uint64_t>(rest, " (");
        const auto limit = take_number<std::uint64_t>(rest, " >");
        if (limit && value > limit) return over_kernel_limit({*value, *limit, Unit::threads});
    }
    const auto resource = after(line, {"out of resource: "}).value_or("");
    const auto value = number_at(after(resource, {"Required"}));
    const auto limit = number_at(after(resource, {"Hardware limit"}));
    if (!limit || value <= limit) return std::nullopt;
    if (resource.starts_with("threads")) return over_kernel_limit({*value, *limit, Unit::threads});
    if (!resource.starts_with("shared memory")) return std::nullopt;
    return Finding{.rule = "shared-limit",
                   .message = format("{} bytes of shared memory are over this GPU's limit of {}", *value, *limit),
                   .measure = Measure{*value, *limit, Unit::bytes},
                   .notes = {"Triton compared the two before it launched, so there is no CUDA error."},
                   .fix = Fix{format("Lower num_stages or the block sizes, until the kernel needs {} bytes fewer.",
                                     *value - *limit)}};
}

}  // namespace launchcheck
