#include "runtime/log/log_reader.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "runtime/kernels/identity.h"
#include "runtime/pending_launches.h"

namespace launchcheck {
namespace {

Sampler::Mode sampling_for(const Settings& settings) {
    if (settings.dry_runs == DryRuns::all) return Sampler::Mode::all;
    return settings.gate.require_checked ? Sampler::Mode::thorough : Sampler::Mode::usual;
}

// What of a stream's work the host may know to have ended, once a copy or a set has returned.
enum class SeenToEnd : std::uint8_t { nothing, earlier_work, the_transfer };

// A synchronous call waits unless it stays on the GPU, and even then under SYNC_MEMOPS. A context may have that flag,
// and so may memory that was exported. Any copy to pageable memory waits. And the host may poll a few bytes of its
// pinned memory, as a flag.
SeenToEnd seen_to_end(const State& state, const MemoryMap& memory, const record::Transfer& transfer) {
    using enum SeenToEnd;
    const auto target = transfer.to ? memory.live_at(transfer.to->base) : std::nullopt;
    if (!target || (target->is_in_reach_of_host() && transfer.to->size <= sizeof(std::uint64_t))) return the_transfer;
    if (!transfer.is_synchronous) return nothing;
    const auto makes_it_wait = [](const Allocation& each) { return each.is_in_reach_of_host() || each.is_exported; };
    if (state.has_synchronous_context || makes_it_wait(*target)) return the_transfer;
    if (!transfer.from) return nothing;
    if (const auto source = memory.live_at(*transfer.from)) return makes_it_wait(*source) ? the_transfer : nothing;
    // A copy from pageable memory waits for its stream, and may return once its bytes are staged. What a library relies
    // on there is not the user's to mend.
    return transfer.trace && !provider_of_file(caller_of(*transfer.trace)) ? earlier_work : the_transfer;
}

}  // namespace

LogReader::LogReader(const Check& check, State& state)
    : check_{check},
      state_{state},
      sampler_{
          sampling_for(check.settings),
          [this](std::uint64_t pointer, bool is_own) { return state_.bounds_of(pointer, history_.memory, is_own); },
          check.journal.counts()} {
    if (check.settings.on_error != OnError::carry_on) check_in_line();
}

template <class Action>
void LogReader::after_reading(const Action& action) {
    const auto self = std::this_thread::get_id();
    if (reading_thread_ == self) return;
    const std::scoped_lock lock{mutex_};
    reading_thread_ = self;
    const std::unique_ptr<LogReader, void (*)(LogReader*)> on_return{
        this, [](LogReader* reader) { reader->reading_thread_ = std::thread::id{}; }};
    state_.memory();
    state_.log.read(Reader::checks, [this](const record::Head& head) { read(head); });
    count_checked();
    action();
    count_checked();
}

void LogReader::count_checked() const { check_.journal.counts().work_checked = work_read_ - data_runs_.size(); }

void LogReader::catch_up() {
    after_reading([] {});
}

void LogReader::make_room(ThreadLog& log) {
    while (!log.renew()) catch_up();
    if (!is_polling_.load(std::memory_order_relaxed) || log.is_half_full()) wake();
}

void LogReader::check_in_line() {
    if (!is_in_line_.exchange(true)) ++state_.slow_path_holds;
}

// A fault in the work that still runs would be lost, or laid on the next test.
void LogReader::pause(event::Pausing& pausing, bool is_end) {
    const auto began = state_.clock.tick();
    catch_up();
    const auto wait = wait_until_idle(state_, history_, pausing.context, std::chrono::seconds{1});
    pausing.fault = wait.fault;
    pausing.is_still_running = wait.is_still_running;
    after_reading([&] {
        for (const auto stream : wait.finished)
            history_.order.add({Ordering::Kind::stream_seen_idle, stream, nullptr, began}, began);
        dry_runs_.run_arrived(false);
        dry_runs_.deliver_all();
        if (!is_end) dry_runs_.end_region();
        // The GPU's findings are read next. A fault, or the blind spot for kernels that still run, says the rest.
        if (!pausing.context) instrumented_.clear();
        host_has_waited();
    });
}

void LogReader::set_paused(bool is_paused) {
    after_reading([&] { sampler_.set_paused(is_paused); });
}

void LogReader::run_held_launches() {
    after_reading([&] {
        sampler_.run_held(true);
        dry_runs_.run_arrived(false);
    });
}

void LogReader::judge_patched() {
    after_reading([&] { hazards_.judge_patched(); });
}

void LogReader::await_data() {
    after_reading([&] {
        data_runs_.await();
        dry_runs_.run_arrived(false);
    });
}

void LogReader::try_fixes(std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts) {
    const auto& passing = facts.passing;
    const bool has_arguments = passing && !passing->null_in_list && (passing->in_list || passing->packed_bytes);
    if (check_.settings.dry_runs == DryRuns::off || !facts.record || !has_arguments || findings.empty()) return;
    const auto& identity = identity_of(check_, *facts.record);
    if (identity.obstacle) return;
    const auto arguments = arguments_of(call, facts.kernel);
    const auto python = identity.is_from_python ? python_launch() : std::nullopt;
    after_reading(
        [&] { dry_runs_.try_fixes(findings, facts, arguments, python ? python->placed(arguments) : GivenValues{}); });
}

void LogReader::finish() {
    check_in_line();
    after_reading([&] {
        dry_runs_.run_arrived(true);
        dry_runs_.deliver_all();
    });
    check_.journal.counts().has_finished = 1;
    has_finished_ = true;
}

void LogReader::wake() {
    if (news_.exchange(1) == 0) syscall(SYS_futex, &news_, FUTEX_WAKE_PRIVATE, 1);
}

// To wake a thread can cost its waker tens of microseconds in a virtual machine. So while records come, this thread
// looks for more by itself, before the quickest launches can fill a ring.
void LogReader::wait_for_news(std::chrono::milliseconds timeout) {
    const auto records = records_read_.load();
    is_polling_ = std::exchange(records_at_last_wait_, records) != records && !is_in_line();
    if (is_polling_) timeout = std::min(timeout, std::chrono::milliseconds{10});
    const timespec time{0, std::chrono::nanoseconds{timeout}.count()};
    syscall(SYS_futex, &news_, FUTEX_WAIT_PRIVATE, 0, &time);
    news_ = 0;
}

// --on-error must stop the thread that made the call, so this thread then takes no record.
void LogReader::read_in_background(bool publishes_counts) {
    if (is_asked_to_finish_ && !has_finished_) return finish();
    // One dry run at a time, since a program's thread may be waiting for the reader.
    for (bool has_more = !is_in_line(); has_more;) after_reading([&] { has_more = dry_runs_.run_next_arrived(false); });
    if (!publishes_counts) return;
    const std::scoped_lock lock{mutex_};
    dry_runs_.publish_counts(false);
}

void LogReader::finish_in_background() noexcept {
    constexpr timespec a_millisecond{0, 1000000};
    constexpr int most_waits = 3000;  // The longest dry run takes about a second.
    if (reading_thread_ == std::this_thread::get_id()) return;
    is_asked_to_finish_ = true;
    wake();
    for (auto [waits, progress] = std::pair{0, records_read_.load()}; !has_finished_ && waits < most_waits; ++waits) {
        syscall(SYS_nanosleep, &a_millisecond, nullptr);
        if (std::exchange(progress, records_read_) != progress) waits = 0;
    }
}

void LogReader::read(const record::Head& head) noexcept {
    records_read_.store(records_read_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    const auto attempt = [&](const auto& step) {
        try {
            step();
        } catch (const std::exception& error) {
            note_skipped_check(state_, check_.journal, error.what());
        }
    };
    // The checks of a free still need the allocation. Some records say nothing but what becomes of memory.
    attempt([&] {
        head.visit([&](const auto& record) {
            if constexpr (requires { this->on(record, head.moment); }) on(record, head.moment);
        });
    });
    attempt([&] { record::apply(head, history_.memory); });
}

// While there was one stream no launch could race, and so none was put into the map of accesses.
void LogReader::add_work(Position at, const Trace* trace) {
    history_.latest_work = at.moment;
    if (trace) history_.latest_site = trace;
    const bool had_several = history_.order.has_several();
    history_.order.add_work(at);
    if (had_several || !history_.order.has_several()) return;
    std::vector<RecentLaunch> running;
    history_.launches.newest_first([&](const RecentLaunch& each) {
        if (!history_.order.is_done(each.at)) running.push_back(each);
        return true;
    });
    for (const auto& each : running | std::views::reverse) {
        Work work{.at = each.at,
                  .trace = each.trace,
                  .known = each.known,
                  .launch = each.launch,
                  .previous_work = each.previous_work,
                  .patched = each.patched};
        if (!each.known) hazards_.compare_replay(each.handle, each.at, each.trace);
        if (each.known && describe(work, each.handle, each.arguments)) hazards_.compare_launch(work);
    }
}

std::shared_ptr<KernelRecord> LogReader::record_of(const void* handle, const KnownKernel& known, StreamKey stream) {
    const auto if_launched = [&](const Device* device) {
        const auto record = device ? state_.kernels.record_of(handle, *device) : nullptr;
        return record && record->of_architecture.identity.if_made() ? record : nullptr;
    };
    // The fast path does not ask on which GPU a CUkernel runs.
    if (known.is_for_any_device && !state_.contexts.only()) {
        const auto index = state_.contexts.facts(state_.streams.context_of(stream)).value_or(ContextFacts{}).device;
        if (auto record = if_launched(index ? state_.gpus.device_at(*index) : nullptr)) return record;
        return if_launched(known.device);
    }
    if (const auto generation = state_.kernels.generation();
        std::exchange(kernels_generation_, generation) != generation)
        kernels_.clear();
    auto& kernel = kernels_[handle];
    if (kernel.known != &known || !kernel.record) kernel = {&known, if_launched(known.device)};
    return kernel.record;
}

bool LogReader::describe(Work& work, const void* handle, std::string_view arguments) {
    work.record = work.known->device ? record_of(handle, *work.known, work.at.stream) : nullptr;
    auto& [layout, bytes, maps] = work.arguments;
    const auto& parameters = work.known->kernel.parameters;
    layout.clear();
    if (parameters) layout = *parameters;
    bytes = arguments;
    std::size_t end = 0;
    for (const auto [offset, size] : layout) {
        if (end < offset && end < bytes.size())
            std::fill_n(&bytes[end], std::min<std::size_t>(offset, bytes.size()) - end, 0);
        end = std::size_t{offset} + size;
    }
    return work.record != nullptr;
}

void LogReader::on(const record::Launch& launch, Moment now) {
    static const KnownKernel undescribed;
    const std::unique_ptr<LaunchDetails> details{launch.details};
    const bool is_node = details && details->is_node;
    ++work_read_;
    auto& work = work_;
    work.at = {launch.stream, now};
    work.trace = launch.trace;
    work.known = launch.known ? launch.known : &undescribed;
    work.launch = launch.shape.unpacked();
    work.details = details.get();
    work.previous_work = history_.latest_work;
    work.patched = details ? details->patched : nullptr;
    if (!is_node) add_work(work.at, work.trace);
    const bool is_known =
        describe(work, launch.handle, {reinterpret_cast<const char*>(&launch + 1), launch.argument_bytes});
    if (work.known->policy.is_dry_run) {
        Digest circumstances;
        for (const auto each : {history_.memory.digest(), state_.kernels.generation(), sampler_.region()})
            circumstances.add(each);
        work.digest = shape_digest(launch.handle, work.launch, circumstances.value);
        work.digest.add(work.arguments.bytes);
    }
    if (!is_node) {
        history_.launches.add([&](RecentLaunch& entry) {
            entry = {launch.handle,
                     work.known,
                     work.at,
                     work.launch,
                     work.trace,
                     details ? details->marker : Marker{},
                     *work.previous_work,
                     std::move(entry.arguments),
                     work.patched};
            entry.arguments.assign(work.arguments.bytes, 0, ThreadLog::usual_argument_bytes);
        });
        if (details && details->is_instrumented) note_instrumented(work.at);
    }
    if (is_known) dry_runs_.on_launch(work);
    if (is_node) return;
    dependents_.on_launch(work, launch.shape.overlaps());
    if (!is_known) {
        data_runs_.on_write(std::nullopt);
        return hazards_.on_unknown_work(work.at);
    }
    data_runs_.on_launch(work);
    hazards_.on_launch(work);
}

void LogReader::on(const record::Replay& replay, Moment now) {
    using enum Ordering::Kind;
    ++work_read_;
    if (replay.changed_on) {
        dry_runs_.on_first_replay(replay.executable);
        hazards_.graph_changed(replay.executable, *replay.changed_on);
        dependents_.graph_changed(replay.executable, *replay.changed_on);
    }
    if (replay.is_captured) return;
    dependents_.on_other_work(replay.stream);
    data_runs_.on_write(std::nullopt);
    const Position at{replay.stream, now};
    add_work(at, replay.trace);
    history_.order.add({object_used, at.stream, replay.executable}, now);
    history_.launches.add([&](RecentLaunch& entry) {
        entry = {replay.executable, nullptr, at, {}, replay.trace, replay.marker, now, std::exchange(copied_to_, {})};
    });
    if (replay.is_instrumented) note_instrumented(at);
    const auto others = state_.executables.other_nodes_of(replay.executable);
    if (others.write) host_races_.may_write_anywhere(at);
    if (!others.signal) return hazards_.on_replay(replay.executable, at, replay.trace, others.write);
    history_.order.add({signals_or_waits, at.stream}, now);
    history_.order.add({events_forgotten}, now);
    hazards_.on_unknown_work(at);
}

// The checks must see the transfer before its end orders anything.
void LogReader::on(const record::Transfer& transfer, Moment now) {
    ++work_read_;
    if (transfer.to && transfer.to->size == 0) return;
    const Position at{transfer.stream, now};
    const auto seen = seen_to_end(state_, history_.memory, transfer);
    if (seen == SeenToEnd::earlier_work) history_.order.add({Ordering::Kind::signals, at.stream}, now - 1);
    add_work(at, transfer.trace);
    hazards_.on_transfer(transfer, at, seen == SeenToEnd::earlier_work);
    host_races_.on_transfer(transfer, at);
    dependents_.on_other_work(at.stream);
    data_runs_.on_write(transfer.to);
    if (copied_to_.size() == ThreadLog::usual_argument_bytes) copied_to_.erase(0, sizeof transfer.to->base);
    if (transfer.to) copied_to_.append(reinterpret_cast<const char*>(&transfer.to->base), sizeof transfer.to->base);
    if (seen == SeenToEnd::the_transfer) history_.order.add({Ordering::Kind::signals, at.stream}, now);
}

void LogReader::on(const Ordering& call, Moment now) {
    history_.order.add(call, now);
    if (call.kind == Ordering::Kind::object_ended) hazards_.graph_ended(call.object);
    if (call.kind == Ordering::Kind::signals_or_waits) host_races_.may_write_anywhere({call.stream, now});
    if (call.is_hosts_wait()) host_has_waited();
}

void LogReader::on(const record::Allocated& allocated, Moment now) {
    const auto& allocation = allocated.allocation;
    if (allocation.kind == Allocation::Kind::pooled) add_work({allocated.stream, now});
    history_.accesses.allocated({allocation.base, allocation.size}, now);
}

// A free that is not in stream order waits for the whole GPU.
void LogReader::on(const record::Freed& freed, Moment now) {
    if (freed.stream) {
        add_work({*freed.stream, now});
        return hazards_.on_free(freed, {*freed.stream, now});
    }
    host_races_.freed(freed.range.base);
    history_.order.add({.kind = Ordering::Kind::all_streams_wait, .began = freed.began}, now);
    host_has_waited();
}

void LogReader::on(const record::ContextEnded& ended, Moment now) {
    history_.order.add({Ordering::Kind::context_awaited, {}, ended.context, now}, now);
}

void LogReader::on(const record::PinnedChanged& changed, Moment /*now*/) { host_races_.on_change(changed); }

void LogReader::note_instrumented(Position at) {
    instrumented_[at.stream] = at.moment;
    check_.journal.counts().unread_gpu_findings.store(1, std::memory_order_relaxed);
}

// The wait's own thread has read what the GPU had found by then.
void LogReader::host_has_waited() {
    sampler_.run_held(false);
    if (!check_.settings.has_gpu_checks()) return;
    hazards_.judge_patched();
    std::erase_if(instrumented_, [&](const auto& each) { return history_.order.is_done({each.first, each.second}); });
    if (instrumented_.empty()) check_.journal.counts().unread_gpu_findings = 0;
}

}  // namespace launchcheck
