#include "watch/load_watch.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "check/check.h"
#include "check/coverage.h"
#include "driver/queries.h"
#include "model/symbol.h"
#include "rules/images.h"

namespace launchcheck {
namespace {

// Of the modules that have no machine code for the GPU.
Holdings holdings_in(const StoredImage* image, ComputeCapability device) {
    const auto read = [&](Bytes bytes) {
        auto modules = modules_of(bytes);
        if (modules.size() > 1) modules = modules_with_kernels(modules);
        return holdings_of(coverage_of(modules, device, PtxVersion{}).left_out);
    };
    return image ? read_image(*image, read).value_or(Holdings{}) : Holdings{};
}

bool may_hold(const StoredImage& image, const std::string& symbol) {
    const auto read = [&](Bytes bytes) {
        return std::ranges::any_of(modules_of(bytes), [&](const Module& module) {
            return !module.empty() && Unpacked{module.front()}.bytes().view().find(symbol) != std::string_view::npos;
        });
    };
    return read_image(image, read).value_or(true);
}

// Runtime 11 loads its modules unseen, so all that is known is the file that holds the kernel's stub.
std::shared_ptr<const StoredImage> file_around(const void* stub) {
    const auto module = module_at(stub);
    if (!module) return nullptr;
    std::error_code ignored;
    const auto path = module->path();
    return std::make_shared<StoredImage>(
        StoredImage{.path = path, .size = std::filesystem::file_size(path, ignored), .library = path});
}

}  // namespace

bool LoadWatch::is_eager() {
    return inventory_.driver()->loading_mode.ask<CUmoduleLoadingMode>() == CU_MODULE_EAGER_LOADING;
}

// A library's kernel is asked for before there is a context.
const Device* LoadWatch::failing_device(const StoredImage* image, CudaError error) {
    if (const auto* current = inventory_.current_device()) return current;
    const auto count = inventory_.driver()->device_count.ask<int>().value_or(0);
    for (int index = 0; index < count && error.code != error::invalid_ptx; ++index) {
        const auto* device = inventory_.device_at(index);
        if (device && !holdings_in(image, device->compute_capability).empty()) return device;
    }
    return inventory_.device_at(0);
}

void LoadWatch::remember(Past past) {
    constexpr std::size_t most = 1024;
    const std::scoped_lock lock{mutex_};
    failures_.push_front(std::move(past));
    if (failures_.size() > most) failures_.pop_back();
}

void LoadWatch::keep_quiet(const Failure& failure) { remember({failure}); }

void LoadWatch::report(const Failure& failure, const std::optional<Launch>& launch) {
    const auto& [image, symbol, error] = failure;
    const auto* device = failing_device(image.get(), error);
    if (!device) throw std::runtime_error{"the driver would not describe the GPU for which a load failed"};
    const auto driver = inventory_.driver();
    LoadFacts facts{image ? image->library : "", holdings_in(image.get(), device->compute_capability),
                    device->compute_capability, to_text(*device), newest_ptx(*driver)};
    if (image && error.code == error::invalid_ptx) {
        const auto compile = [&](Bytes bytes) { return jit_log(*driver, std::string{bytes.view()}, failure.symbol); };
        facts.jit_log = read_image(*image, compile).value_or("");
    }
    auto finding = image_finding(facts, error);
    finding.kernel = demangled(symbol);
    finding.launch = launch;
    finding.cuda_error = error_name(error);
    finding.notes.push_back(text("CUDA returned {}.", error_name_and_text(error)));
    remember({failure, reporter_.report_here(finding)});
}

void LoadWatch::runtime_refused(const void* stub, const std::string& symbol, const Launch& launch, CudaError error) {
    std::unique_lock lock{mutex_};
    const auto found = std::ranges::find_if(failures_, [&](const Past& past) {
        const auto& failure = past.failure;
        return failure.error.code == error.code &&
               (failure.symbol == symbol || !failure.image || may_hold(*failure.image, symbol));
    });
    const auto past = found == failures_.end() ? Past{{file_around(stub)}} : *found;
    lock.unlock();
    if (past.finding) return reporter_.journal().add({*past.finding});
    report({past.failure.image, symbol, error}, launch);
}

}  // namespace launchcheck
