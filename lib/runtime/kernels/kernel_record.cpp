#include "runtime/kernels/kernel_record.h"

namespace launchcheck {

namespace {

template <class Fact>
std::optional<Fact> from_image(const KernelRecord& record,
                               std::optional<Fact> (ImageCode::*ask)(const std::string&, ComputeCapability)) {
    const auto& image = record.kernel.image;
    const auto read = [&](ImageCode& code) {
        return (code.*ask)(record.kernel.symbol, record.device.compute_capability);
    };
    return image ? image->read(read).value_or(std::nullopt) : std::nullopt;
}

}  // namespace

const std::optional<Kernel>& KernelRecord::declared() const {
    return of_architecture.declared.get([&] { return from_image(*this, &ImageCode::declared); });
}

const std::optional<CodeTraits>& KernelRecord::traits() const {
    return of_architecture.traits.get([&] { return from_image(*this, &ImageCode::traits); });
}

Kernel KernelRecord::as_launched(const Launch& launch, const KnownKernel& seen) const {
    auto result = seen.kernel;
    result.symbol = kernel.symbol;
    if ((launch.block == Dim3{} || result.required_cluster) && declared()) add_declarations(result, *declared());
    return result;
}

std::shared_ptr<KernelRecord> LoadedKernel::on(const Device& device) {
    const std::scoped_lock lock{mutex_};
    auto found = records_.find(&device);
    if (found == records_.end())
        found =
            records_.emplace(&device, new KernelRecord{*this, device, architectures_[device.compute_capability]}).first;
    return {shared_from_this(), found->second.get()};
}

void LoadedKernel::limits_changed() {
    const std::scoped_lock lock{mutex_};
    for (const auto& [device, record] : records_) record->known = nullptr;
}

void LoadedKernel::opted_in(const Device& device, OptInCall call) {
    const auto record = on(device);
    const bool lowers = call.previous && call.requested < static_cast<std::int64_t>(*call.previous);
    const std::scoped_lock lock{mutex_};
    auto& log = record->opt_ins_;
    (call.result != 0 ? log.failed : lowers ? log.lowered : log.raised) = std::move(call);
}

std::map<const Device*, OptInLog> LoadedKernel::opt_ins() const {
    const std::scoped_lock lock{mutex_};
    std::map<const Device*, OptInLog> all;
    for (const auto& [device, record] : records_) all[device] = record->opt_ins_;
    return all;
}

}  // namespace launchcheck
