#include "runtime/checks/images.h"

#include <algorithm>
#include <string_view>

#include "callsite/ownership.h"
#include "driver/queries.h"
#include "limits/check.h"
#include "limits/images.h"
#include "limits/supported_devices.h"

namespace launchcheck {
namespace {

// Of the modules that have no machine code for the GPU.
Holdings holdings_in(const Image* image, ComputeCapability device) {
    const auto read = [&](const ImageCode& code) {
        auto modules = code.modules();
        if (modules.size() > 1) modules = modules_with_kernels(modules);
        return holdings_of(modules_on(modules, device, PtxVersion{}).left_out);
    };
    return image ? image->read(read).value_or(Holdings{}) : Holdings{};
}

bool may_hold(const Image& image, const std::string& symbol) {
    const auto read = [&](const ImageCode& code) {
        return std::ranges::any_of(code.modules(), [&](const Module& module) {
            return !module.empty() && Unpacked{module.front()}.bytes().view().find(symbol) != std::string_view::npos;
        });
    };
    return image.read(read).value_or(true);
}

}  // namespace

// A library's kernel is asked for before there is a context.
const Device* ImageCheck::failing_device(const Image* image, CudaError error) const {
    if (const auto* current = state.gpus.current_device()) return current;
    const auto count = state.gpus.driver()->device_count.ask<int>().value_or(0);
    for (int index = 0; index < count && error.code != error::invalid_ptx; ++index) {
        const auto* device = state.gpus.device_at(index);
        if (device && !holdings_in(image, device->compute_capability).empty()) return device;
    }
    return state.gpus.device_at(0);
}

void ImageCheck::remember(Past past) {
    constexpr std::size_t most = 1024;
    const std::scoped_lock lock{mutex_};
    failures_.push_front(std::move(past));
    if (failures_.size() > most) failures_.pop_back();
}

void ImageCheck::report(const Failure& failure, const std::optional<Launch>& launch) {
    const auto& [image, symbol, error] = failure;
    const auto* device = failing_device(image.get(), error);
    if (!device) throw std::runtime_error{"the driver would not describe the GPU for which a load failed"};
    const auto driver = state.gpus.driver();
    LoadFacts facts{image ? image->library() : "", holdings_in(image.get(), device->compute_capability),
                    device->compute_capability, to_text(*device), newest_ptx(*driver)};
    if (image && error.code == error::invalid_ptx) {
        const auto bytes = image->read([](const ImageCode& code) { return std::string{code.bytes().view()}; });
        if (bytes) facts.jit_log = jit_log(*driver, *bytes, symbol);
    }
    auto finding = image_finding(facts, error);
    finding.cuda_error = error_name(error);
    finding.notes.push_back(format("CUDA returned {}.", error_name_and_text(error)));
    remember({failure, reporter.report({finding}, {symbol, launch})});
}

// A runtime remembers a failed load, and refuses the module's launches by itself.
void ImageCheck::runtime_refused(const event::LaunchRefused& refused) {
    const auto& symbol = refused.symbol;
    const auto error = refused.error;
    std::unique_lock lock{mutex_};
    const auto found = std::ranges::find_if(failures_, [&](const Past& past) {
        const auto& failure = past.failure;
        return failure.error.code == error.code &&
               (failure.symbol == symbol || !failure.image || may_hold(*failure.image, symbol));
    });
    // Runtime 11 loads its modules unseen, so all that is known is the file that holds the kernel's stub.
    const auto past = found == failures_.end() ? Past{{Images::file_around(refused.stub)}} : *found;
    lock.unlock();
    if (!past.findings.empty()) return journal.add(past.findings);
    report({past.failure.image, symbol, error}, refused.attempt.call.launch);
}

// A failure is held back if it may not matter, or if a runtime's launch is about to say more. With eager loading a
// runtime loads every module, whether it will be used or not.
void ImageCheck::on(const event::LoadFailed& failed) {
    const Failure failure{failed.image, std::string{failed.symbol}, failed.error};
    const auto is_eager = [&] {
        return state.gpus.driver()->loading_mode.ask<CUmoduleLoadingMode>() == CU_MODULE_EAGER_LOADING;
    };
    // NCCL asks for each of its kernels, and does without those that need another GPU's special instructions.
    const auto is_tried_by_nvidia = [&] {
        const std::string_view path = failed.image ? std::string_view{failed.image->library()} : "";
        const auto* device = is_nvidia_library(path.substr(path.rfind('/') + 1))
                                 ? failing_device(failed.image.get(), failed.error)
                                 : nullptr;
        const auto holdings = device ? holdings_in(failed.image.get(), device->compute_capability) : Holdings{};
        return !holdings.empty() && std::ranges::none_of(holdings, [](const auto& each) {
            return each.first.reach == Target::Reach::usual;
        });
    };
    if (failed.is_within_launch || is_tried_by_nvidia() || (!failed.is_wanted && is_eager()))
        return remember({failure});
    report(failure);
}

bool ImageCheck::on(const event::LaunchRefused& refused) {
    if (!is_image_error(refused.error)) return false;
    const auto& call = refused.attempt.call;
    if (refused.stub) {
        runtime_refused(refused);
    } else {
        report({state.kernels.image_of(call.handle), refused.symbol, refused.error}, call.launch);
    }
    return true;
}

}  // namespace launchcheck
