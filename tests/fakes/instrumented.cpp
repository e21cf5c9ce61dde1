#include "instrumented.h"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string>

namespace fake {

CheckedAccess last_access_of(std::string_view ptx) {
    const auto number_after = [&](std::string_view words, std::size_t before) {
        const auto at = ptx.rfind(words, before);
        return at == std::string_view::npos ? 0 : std::strtoul(ptx.data() + at + words.size(), nullptr, 10);
    };
    constexpr std::string_view keeps = "selp.b32 %lc_access, ";
    return {static_cast<unsigned>(number_after(keeps, ptx.size())),
            number_after("ld.param.u64 %lc_base64, [launchcheck_table+", ptx.rfind(keeps)) / 8};
}

void simulate_access(const CheckedAccess& access, const Request& request, const char* arguments, const char* table) {
    const auto word = [](const char* bytes, std::size_t index) {
        std::uint64_t value = 0;
        std::memcpy(&value, bytes + 8 * index, sizeof value);
        return value;
    };
    const char* given = std::getenv("FAKE_CUDA_OFFSET");
    const auto offset =
        word(arguments, 0) + std::strtoll(given ? given : "0", nullptr, 10) - word(table, access.bounds);
    if (offset < word(table, access.bounds + 1)) return;
    const auto serial = word(table, 2);
    std::array<std::uint64_t, 12> record{serial, word(table, 3), offset, word(table, access.bounds + 2), access.code};
    for (std::size_t axis = 0; axis < 3; ++axis) {
        record[5 + axis] = std::uint64_t{request.grid[axis]} << 32;
        record[8 + axis] = std::uint64_t{request.block[axis]} << 32 | (request.block[axis] - 1);
    }
    record.back() = std::accumulate(record.begin(), record.end(), std::uint64_t{0});
    // NOLINTBEGIN(performance-no-int-to-ptr)
    reinterpret_cast<decltype(record)*>(word(table, 0))[serial % 32 * 3 + 2] = record;
    *reinterpret_cast<std::uint32_t*>(word(table, 1)) = 1;
    // NOLINTEND(performance-no-int-to-ptr)
}

}  // namespace fake
