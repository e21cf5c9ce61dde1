// The parts of an analyser, with no driver and no hooks, so that a test can send events to single checks.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "devices/stored_device.h"
#include "runtime/checks/dry_runs.h"
#include "runtime/checks/hazards.h"

namespace launchcheck::testing {

struct Process {
    using Mode = Sampler::Mode;

    explicit Process(Mode mode = Mode::usual, const Trace* parents_start = nullptr)
        : state{parents_start},
          sampler{mode, [this](std::uint64_t pointer) { return state.memory.bounds_of(pointer); }, journal.counts(),
                  state.slow_path_holds} {}

    std::uint64_t allocate(std::uint64_t bytes) {
        const auto base = std::exchange(next_address, next_address + round_up(bytes, 1 << 20) + (1 << 20));
        state.memory.allocated({.base = base, .size = bytes, .born = state.clock.tick()});
        return base;
    }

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
        state.stream_created(stream, true, false);
        return stream;
    }

    Digest launch(const void* kernel, Launch shape, std::vector<std::uint64_t> arguments, CUstream stream = nullptr) {
        std::vector<void*> places;
        places.reserve(arguments.size());
        for (auto& argument : arguments) places.push_back(&argument);
        const event::Attempt attempt{.call = {kernel, shape, stream, places.data()},
                                     .known = state.kernels.known(kernel),
                                     .is_predicted_good = true};
        event::LaunchAccepted accepted{{attempt, &log}};
        state.on(accepted);
        dry_runs.on(accepted);
        hazards.on(accepted);
        if (accepted.was_dry_run) ++dry_runs_in_calls;
        return accepted.digest.value_or(Digest{});
    }

    void transfer(CUstream stream, Extent to, std::optional<std::uint64_t> from = {}) {
        event::Transferred transfer{"a transfer", stream, false, to, from};
        state.on(transfer);
        hazards.on(transfer);
    }

    void wait() {
        const event::ContextAwaited awaited{nullptr, state.clock.tick()};
        state.on(awaited);
        state.streams.context_finished(nullptr, awaited.began);
        dry_runs.on(awaited);
    }

    Report end() {
        dry_runs.on(event::Exiting{});
        return journal.report();
    }

    std::vector<std::string> rules() {
        std::vector<std::string> ids;
        for (const auto& finding : journal.report().findings) ids.push_back(finding.rule);
        return ids;
    }

    const Device gpu = named_device("h100-sxm");
    const Settings settings = [] {
        auto quiet = Settings::from_environment();
        quiet.quiet = true;
        return quiet;
    }();
    Journal journal{settings};
    State state;
    Sampler sampler;
    const Reporter reporter{journal, state.sites};
    const Check check{settings, state, journal, reporter, VerboseLog{false}, sampler};
    DryRunCheck dry_runs{check};
    BetweenLaunches hazards{check};
    LaunchLog& log = state.logs.take();

    std::deque<char> handles;
    std::uint64_t next_address = 0x7f0000000000;
    int dry_runs_in_calls = 0;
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
