// launch_typed IMAGE {KERNEL GRID BLOCK SHARED ARGUMENTS}...: launches as `launchcheck check` takes them. A number has
// 32 bits, and "again" is the first buffer of the launch before.

#include <array>
#include <sstream>
#include <string>
#include <utility>

#include "driver_setup.h"
#include "scenario.h"

namespace {

std::array<unsigned, 3> size_in(const char* text) {
    std::array<unsigned, 3> size{1, 1, 1};
    std::sscanf(text, "%u,%u,%u", size.data(), &size[1], &size[2]);
    return size;
}

template <class Value>
void append(std::string& bytes, Value value) {
    bytes.resize((bytes.size() + sizeof value - 1) / sizeof value * sizeof value);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string packed(const char* arguments) {
    static CUdeviceptr first_buffer = 0;
    std::string bytes;
    std::istringstream items{arguments};
    for (std::string item; std::getline(items, item, ',');) {
        if (item == "again") {
            append(bytes, first_buffer);
        } else if (item.starts_with("buffer:")) {
            const auto size = std::stoul(item.substr(item.find(':') + 1));
            const auto buffer = allocate(size);
            cuMemsetD8(buffer, 0, size);
            if (bytes.empty()) first_buffer = buffer;
            append(bytes, buffer);
        } else {
            append(bytes, static_cast<unsigned>(std::stoul(item)));
        }
    }
    return bytes;
}

}  // namespace

int main(int argc, char** argv) {
    use_device();
    auto* const module = load_module(argv[1]);
    for (auto* const* word = argv + 2; word + 5 <= argv + argc; word += 5) {
        const auto [grid, block] = std::pair{size_in(word[1]), size_in(word[2])};
        auto bytes = packed(word[4]);
        auto size = bytes.size();
        std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, bytes.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &size};
        auto* const function = function_of(module, word[0]);
        show(cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], std::atoi(word[3]),
                            nullptr, nullptr, extra.data()));
        show(cuCtxSynchronize());
    }
}
