// The parts of an analyser, with no driver and no hooks, so that a test can send events to single checks.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "devices/stored_device.h"
#include "runtime/log/launch_logger.h"
#include "runtime/log/log_reader.h"

namespace launchcheck::testing {

struct Process {
    using Mode = Sampler::Mode;

    explicit Process(Mode mode = Mode::usual, const Trace* parents_start = nullptr)
        : settings{settings_for(mode)}, state{journal.counts(), parents_start, false, false} {}

    static Settings settings_for(Mode mode) {
        auto quiet = Settings::from_environment();
        quiet.quiet = true;
        quiet.gate.require_checked = mode == Mode::thorough;
        if (mode == Mode::all) quiet.dry_runs = DryRuns::all;
        return quiet;
    }

    template <class Record>
    void append(const Record& record) {
        if (!log.has_room()) reader.make_room(log);
        log.append(record);
        if (reads_at_once) reader.catch_up();
    }

    std::uint64_t allocate(std::uint64_t bytes) {
        const auto base = std::exchange(next_address, next_address + round_up(bytes, 1 << 20) + (1 << 20));
        append(record::Allocated{{base, bytes}});
        return base;
    }

    void free(std::uint64_t base) { append(record::Freed{{base, 1}, {}, state.clock.tick()}); }

    // Of a module with one kernel, each of whose parameters has 8 bytes.
    const void* load(const std::string& ptx, const std::string& library = "app") {
        const auto* handle = &handles.emplace_back();
        const auto image = std::make_shared<Image>(library, ptx);
        auto kernel = image->read([](ImageCode& code) { return code.declared("k", {9, 0}); }).value().value();
        state.kernels.loaded(handle, image);
        const auto loaded = state.kernels.handed_out(handle, HandleKind::function, handle, "k").kernel;
        state.kernels.publish(handle, *loaded->on(gpu), {.device = &gpu, .kernel = kernel});
        return handle;
    }

    CUstream new_stream() {
        auto* const stream = as_handle<CUstream>(&handles.emplace_back());
        append(state.stream_created(stream, true, false));
        return stream;
    }

    void launch(const void* kernel, Launch shape, std::vector<std::uint64_t> arguments, CUstream stream = nullptr) {
        std::vector<void*> places;
        places.reserve(arguments.size());
        for (auto& argument : arguments) places.push_back(&argument);
        const event::Attempt attempt{.call = {kernel, shape, stream, places.data()},
                                     .known = state.kernels.known(kernel),
                                     .is_predicted_good = true};
        event::LaunchAccepted accepted{{attempt, log}};
        auto& last_checked = journal.counts().checked_symbol.front();
        last_checked = 0;
        state.on(accepted);
        logger.on(accepted);
        if (reads_at_once) reader.catch_up();
        if (last_checked != 0) ++dry_runs;
    }

    void transfer(CUstream stream, Extent to, std::optional<std::uint64_t> from = {}, std::uint64_t value = 0) {
        append(record::Transfer{state.key_of(stream), nullptr, false, to, from, value});
    }

    void order(CUstream first, CUstream second) {
        append(Ordering{Ordering::Kind::event_recorded, state.key_of(first), this, state.clock.tick()});
        append(Ordering{Ordering::Kind::waits_for_event, state.key_of(second), this});
    }

    void wait() { append(Ordering{Ordering::Kind::only_context_awaited, {}, nullptr, state.clock.tick()}); }

    Report end() {
        reader.finish();
        return journal.report();
    }

    std::vector<std::string> rules() {
        std::vector<std::string> ids;
        for (const auto& finding : journal.report().findings) ids.push_back(finding.rule);
        return ids;
    }

    const Device gpu = named_device("h100-sxm");
    const Settings settings;
    Journal journal{settings};
    State state;
    const Reporter reporter{journal, state.sites};
    const Check check{settings, state, journal, reporter, VerboseLog{false}, reader};
    LogReader reader{check, state};
    LaunchLogger logger{check};
    ThreadLog& log = state.log.take();

    std::deque<char> handles;
    std::uint64_t next_address = 0x7f0000000000;
    bool reads_at_once = true;
    int dry_runs = 0;  // Right after their launches.
};

// A kernel whose parameters are p, a, b and c. `body` has them in %p, %a, %b and %c, and the thread's index in %i.
inline std::string kernel_with(const std::string& body) {
    return R"(.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 p, .param .u64 a, .param .u64 b, .param .u64 c) {
    .reg .b64 %p, %a, %b, %c, %i, %at;
    .reg .b32 %r<4>;
    .reg .pred %q;
    ld.param.u64 %p, [p]; ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %c, [c];
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
    mad.lo.u32 %r3, %r0, %r1, %r2;
    cvt.u64.u32 %i, %r3;
)" + body + "\nret;\n}";
}

// if (i < a) p[b + i] = c, with elements of 8 bytes.
inline const std::string fill_from =
    kernel_with("setp.lt.u64 %q, %i, %a; add.u64 %i, %i, %b; mad.lo.u64 %at, %i, 8, %p; @%q st.global.u64 [%at], %c;");

}  // namespace launchcheck::testing
