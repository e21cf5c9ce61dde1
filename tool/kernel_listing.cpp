#include "kernel_listing.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "devices/built_in.h"
#include "limits/occupancy.h"
#include "model/symbol.h"

namespace launchcheck {
namespace {

std::vector<ListedKernel> kernels_in(const Code& code, const std::string& pattern) {
    const auto device = code.target.is_ptx() ? std::nullopt : built_in_device(code.target.capability);
    const auto anywhere = format("*{}*", pattern);
    std::vector<ListedKernel> listed;
    for (auto& kernel : kernels_of(code)) {
        if (!matches(kernel.symbol, anywhere) && !matches(demangled(kernel.symbol), anywhere)) continue;
        std::optional<std::uint32_t> largest;
        if (device && kernel.registers) largest = largest_block(kernel, *device);
        if (kernel.required_block) largest = to_dimension(kernel.required_block->volume());
        listed.push_back({std::move(kernel), code.target, largest});
    }
    return listed;
}

}  // namespace

std::vector<ListedKernel> listed_kernels(const MappedFile& file, const std::vector<Module>& modules,
                                         const std::string& pattern) {
    std::vector<const Code*> pieces;
    for (const auto& module : modules) {
        const bool only_ptx = std::ranges::none_of(
            module, [](const Code& code) { return code.target.form == Target::Form::machine_code; });
        for (const auto& code : module) {
            if (only_ptx || !code.target.is_ptx()) pieces.push_back(&code);
        }
    }

    // Unpacking is most of the work. Each worker holds one unpacked piece, so their number bounds the memory.
    constexpr unsigned most_workers = 4;
    std::vector<std::vector<ListedKernel>> results(pieces.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (auto i = next++; i < pieces.size(); i = next++) {
            results[i] = kernels_in(*pieces[i], pattern);
            file.release(pieces[i]->stored);
        }
    };
    std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, most_workers));
    for (auto& worker : workers) worker = std::async(std::launch::async, work);
    for (auto& worker : workers) worker.get();

    std::vector<ListedKernel> listed;
    for (auto& result : results) std::ranges::move(result, std::back_inserter(listed));
    return listed;
}

}  // namespace launchcheck
