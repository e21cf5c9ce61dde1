#include "watch/twins/twins.h"

#include <bit>
#include <chrono>

#include "driver/call_arguments.h"
#include "frameworks/python_launch.h"
#include "state/rest.h"

namespace launchcheck {

std::shared_ptr<TwinEntry> Twins::known_entry(const LaunchCall& call) {
    auto* const function = function_that_runs(step_.state, call);
    const std::scoped_lock lock{mutex_};
    const auto found = entries_.find(function);
    return found == entries_.end() ? nullptr : found->second;
}

std::shared_ptr<TwinEntry> Twins::entry_for(const LaunchCall& call, const KnownKernel& known) {
    if (auto entry = known_entry(call)) return entry;
    const auto& state = step_.state;
    const auto record = state.kernels.record_of(call.handle, *known.device);
    if (!record) return nullptr;
    const auto& subject = subject_of(step_, *record);
    auto* const function = subject.is_own && subject.code->program ? function_that_runs(state, call) : nullptr;
    if (!function) return nullptr;

    const auto driver = state.machine.driver();
    const LaunchContext current{*driver, call};
    auto* context = as_handle<CUcontext>(state.kernels.find(call.handle).value_or(Registration{}).context);
    if (!context) driver->current_context(&context);
    auto python = subject.is_from_python ? python_launch(arguments_of(call, known.kernel)) : std::nullopt;
    const auto entry = std::make_shared<TwinEntry>(
        call.handle,
        LoadedTwin::Original{function, context, record, subject, python.value_or(PythonLaunch{}).given.arrays});
    const std::scoped_lock lock{mutex_};
    return entries_.try_emplace(function, entry).first->second;
}

// The driver loads a module only once the context's kernels have ended. One of them may wait for the very launch that
// we hold up.
bool Twins::comes_to_rest(CUcontext context) {
    using namespace std::chrono_literals;
    has_waited_in_vain_ = wait_for_rest(step_.state, context, has_waited_in_vain_ ? 0s : 3s).is_still_running;
    return !has_waited_in_vain_;
}

CUdeviceptr Twins::flag_in(CUcontext context) {
    const std::scoped_lock lock{mutex_};
    if (const auto found = flags_.find(context); found != flags_.end()) return found->second.device;
    const auto flag = map_for_gpu(*step_.state.machine.driver(), sizeof(std::uint32_t));
    if (!flag) throw InputError{"the driver gave no memory for its records"};
    return flags_.emplace(context, *flag).first->second.device;
}

std::shared_ptr<LoadedTwin> Twins::twin_of(TwinEntry& entry, const LaunchFacts& facts) {
    const std::scoped_lock lock{entry.mutex};
    auto* const context = entry.original.context;
    if (entry.twin || !entry.obstacle.empty() || !std::has_single_bit(++entry.tries) || !comes_to_rest(context))
        return entry.twin;
    try {
        const CheckUnderWay under_way{step_.journal.counts(), facts.kernel.symbol};
        const auto driver = step_.state.machine.driver();
        const LaunchContext current{*driver, {.context = context}};
        entry.twin = std::make_shared<LoadedTwin>(step_, entry.original, facts, flag_in(context));
        const std::scoped_lock all{mutex_};
        loaded_.emplace_back(entry.original.function, entry.twin);
    } catch (const InputError& error) {
        entry.obstacle = error.what();
    }
    return entry.twin;
}

void Twins::report() {
    std::vector<std::shared_ptr<LoadedTwin>> due;
    std::unique_lock lock{mutex_};
    bool has_news = false;
    for (const auto& [context, flag] : flags_) {
        const std::atomic_ref word{*static_cast<std::uint32_t*>(flag.host)};
        has_news = (word != 0 && word.exchange(0) != 0) || has_news;
    }
    if (!has_news) return;
    due.reserve(loaded_.size());
    for (const auto& [function, twin] : loaded_) due.push_back(twin);
    lock.unlock();
    for (const auto& twin : due) twin->report();
}

template <class Fits>
std::vector<std::shared_ptr<LoadedTwin>> Twins::take_out(const Fits& fits) {
    std::vector<std::shared_ptr<LoadedTwin>> twins;
    const std::scoped_lock lock{mutex_};
    std::erase_if(entries_, [&](const auto& each) {
        if (!fits(*each.second)) return false;
        const auto twin = std::ranges::find(loaded_, each.first, &decltype(loaded_)::value_type::first);
        if (twin == loaded_.end()) return true;
        twins.push_back(std::move(twin->second));
        loaded_.erase(twin);
        return true;
    });
    return twins;
}

void Twins::drop_unloaded() {
    const auto twins = take_out([&](const TwinEntry& entry) { return !step_.state.kernels.find(entry.handle); });
    for (const auto& twin : twins) {
        comes_to_rest(twin->context());
        twin->report();
    }
}

void Twins::context_ended(const void* context) {
    for (const auto& twin : take_out([&](const TwinEntry& entry) { return entry.original.context == context; })) {
        twin->context_ended();
        twin->report();
    }
    const std::scoped_lock lock{mutex_};
    if (const auto flag = flags_.extract(as_handle<CUcontext>(context)))
        unmap(*step_.state.machine.driver(), flag.mapped(), true);
}

}  // namespace launchcheck
