#include "model/device.h"

#include "model/input.h"
#include "model/text.h"

namespace launchcheck {

namespace {

// Calls `visit` with each limit that a Device has, and its member.
template <class AnyDevice, class Visit>
void for_each_limit(AnyDevice& device, Visit visit) {
    visit(Limit::max_threads_per_block, device.max_threads_per_block);
    visit(Limit::max_block, device.max_block);
    visit(Limit::max_grid, device.max_grid);
    visit(Limit::shared_per_block, device.shared_per_block);
    visit(Limit::shared_per_block_opt_in, device.shared_per_block_opt_in);
    visit(Limit::shared_per_sm, device.shared_per_sm);
    visit(Limit::reserved_shared_per_block, device.reserved_shared_per_block);
    visit(Limit::registers_per_thread, device.registers_per_thread);
    visit(Limit::registers_per_block, device.registers_per_block);
    visit(Limit::registers_per_sm, device.registers_per_sm);
    visit(Limit::non_portable_cluster_blocks, device.non_portable_cluster_blocks);
    visit(Limit::cooperative_launch, device.cooperative_launch);
    visit(Limit::multiprocessors, device.multiprocessors);
    visit(Limit::max_threads_per_sm, device.max_threads_per_sm);
    visit(Limit::max_blocks_per_sm, device.max_blocks_per_sm);
}

template <class Member>
constexpr bool is_optional = std::is_same_v<Member, std::optional<std::uint32_t>>;

}  // namespace

DeviceSheet sheet_of(const Device& device) {
    DeviceSheet sheet{device.name, device.index, device.compute_capability};
    for_each_limit(device, [&]<class Member>(Limit limit, const Member& member) {
        if constexpr (is_optional<Member>) {
            if (member) sheet.limits[limit] = {Dim3{*member}};
        } else {
            sheet.limits[limit] = {Dim3{member}};
        }
    });
    // No attribute tells the size of a cluster, only whether there are any.
    if (!device.cluster_launch) sheet.limits[Limit::portable_cluster_blocks] = {Dim3{0}};
    return sheet;
}

Device device_of(const DeviceSheet& sheet) {
    Device device{sheet.name, sheet.index, sheet.compute_capability};
    device.cluster_launch = sheet.number(Limit::portable_cluster_blocks).value_or(1) > 0;
    std::vector<std::string> missing;
    for_each_limit(device, [&]<class Member>(Limit limit, Member& member) {
        const auto found = sheet.limits.find(limit);
        if (found == sheet.limits.end()) {
            if (!is_optional<Member>) missing.emplace_back(row_of(limit).key);
        } else if constexpr (std::is_same_v<Member, Dim3>) {
            member = found->second.value;
        } else {
            member = found->second.value.x;
        }
    });
    if (missing.empty()) return device;
    throw InputError{
        format("compute capability {} is not in our table, so these limits are unknown: {}; run "
               "'launchcheck device --format json' on that GPU for a full profile",
               to_text(sheet.compute_capability), joined(missing, ", "))};
}

}  // namespace launchcheck
