#include "launchcheck/entries.h"

#include <cstdint>
#include <memory>
#include <optional>

#include "binary/bytes.h"
#include "devices/stored_device.h"
#include "driver/queries.h"
#include "limits/check.h"
#include "limits/effective.h"
#include "limits/occupancy.h"
#include "limits/supported_devices.h"
#include "logs/mentions.h"
#include "report/answers.h"
#include "report/formats/text.h"

using namespace launchcheck;

struct launchcheck_kernel {
    Device device;
    Kernel kernel;

    // A live kernel's attributes are asked for at each use.
    std::shared_ptr<const Driver> driver;
    CUfunction function = nullptr;
    std::optional<std::uint32_t> max_dynamic_shared;
    bool non_portable_cluster = false;

    bool has_own_opt_ins() const { return max_dynamic_shared.has_value(); }

    Kernel current() const {
        auto result = kernel;
        if (function) {
            const auto attributes = query_kernel(*driver, function);
            if (!attributes) throw InputError{"the driver does not know this function"};
            result = attributes->kernel;
            result.symbol = driver->function_name.ask<const char*>(function).value_or("");
            result.launch_bounds = implied_launch_bounds(result, device, attributes->max_threads);
        }
        if (has_own_opt_ins()) {
            result.max_dynamic_shared = max_dynamic_shared;
            result.non_portable_cluster = non_portable_cluster;
        }
        return result;
    }
};

namespace {

template <class Work>
auto answered(const launchcheck_sink* sink, Work work) noexcept -> decltype(work()) {
    try {
        return work();
    } catch (const std::exception& error) {
        sink->failure(sink->self, error.what());
        return {};
    }
}

Launch launch_in(const launchcheck_launch& plain) {
    const auto size = [](const std::uint32_t* sides) { return Dim3{sides[0], sides[1], sides[2]}; };
    Launch launch{.grid = size(plain.grid),
                  .block = size(plain.block),
                  .shared = plain.shared,
                  .cooperative = plain.cooperative != 0};
    launch.set_cluster(size(plain.cluster));
    return launch;
}

launchcheck_launch plain_launch(const Launch& launch) {
    const auto cluster = launch.cluster.value_or(Dim3{0, 0, 0});
    return {{launch.grid.x, launch.grid.y, launch.grid.z},
            {launch.block.x, launch.block.y, launch.block.z},
            {cluster.x, cluster.y, cluster.z},
            launch.cooperative ? 1U : 0U,
            launch.shared};
}

void hand_over(const Finding& finding, const launchcheck_sink& sink) {
    const auto fix = finding.fix.value_or(Fix{});
    const auto launch = plain_launch(fix.launch.value_or(Launch{}));
    const auto whole = finding_text(finding, false);
    const launchcheck_finding plain{finding.rule.c_str(),
                                    finding.message.c_str(),
                                    whole.c_str(),
                                    fix.launch ? &launch : nullptr,
                                    fix.max_dynamic_shared.value_or(0),
                                    fix.non_portable_cluster ? 1U : 0U,
                                    finding.severity == Severity::error ? 1U : 0U};
    sink.finding(sink.self, &plain);
}

}  // namespace

launchcheck_kernel* launchcheck_live_kernel(void* function, const launchcheck_sink* sink) {
    return answered(sink, [&] {
        if (!function) throw InputError{"the function is null"};
        const auto driver = Driver::loaded();
        const auto index = driver ? driver->current_device.ask<CUdevice>() : std::nullopt;
        const auto device = index ? query_device(*driver, *index) : std::nullopt;
        if (!device) throw InputError{"this thread has no current CUDA context"};
        const launchcheck_kernel made{
            *device, {}, std::make_shared<Driver>(*driver), static_cast<CUfunction>(function)};
        made.current();  // Throws for a function that the driver does not know.
        return new launchcheck_kernel{made};
    });
}

launchcheck_kernel* launchcheck_binary_kernel(const char* device, const char* file, const char* name,
                                              const launchcheck_sink* sink) {
    return answered(sink, [&] {
        const auto chosen = stored_device(device);
        const auto read = [&] { return named_kernel(MappedFile{file}.bytes(), name, chosen.compute_capability); };
        return new launchcheck_kernel{chosen, naming_file(file, read)};
    });
}

launchcheck_kernel* launchcheck_described_kernel(const char* device, std::uint32_t registers,
                                                 std::uint32_t static_shared, const launchcheck_sink* sink) {
    return answered(sink, [&] {
        return new launchcheck_kernel{stored_device(device), {.registers = registers, .static_shared = static_shared}};
    });
}

launchcheck_kernel* launchcheck_opted_in_kernel(const launchcheck_kernel* kernel, std::uint32_t max_dynamic_shared,
                                                std::uint32_t non_portable_cluster, const launchcheck_sink* sink) {
    return answered(sink, [&] {
        if (const auto most = largest_dynamic_shared(kernel->current(), kernel->device); max_dynamic_shared > most)
            throw InputError{format("{} refuses an opt-in to {} bytes; the most for this kernel is {}",
                                    to_text(kernel->device), max_dynamic_shared, most)};
        return new launchcheck_kernel{kernel->device,   kernel->kernel,     kernel->driver,
                                      kernel->function, max_dynamic_shared, non_portable_cluster != 0};
    });
}

void launchcheck_free_kernel(launchcheck_kernel* kernel) { delete kernel; }

int launchcheck_check(const launchcheck_kernel* kernel, const launchcheck_launch* launch,
                      const launchcheck_sink* sink) {
    return answered(sink, [&] {
        const auto asked = launch_in(*launch);
        const auto current = kernel->current();
        LaunchFacts facts{asked, current, kernel->device};
        // The driver answers for the opt-ins that were really made.
        if (kernel->function && !kernel->has_own_opt_ins())
            facts.live = query_live_answers(*kernel->driver, kernel->function, as_it_runs(facts));
        const auto judgement = predicted(facts);
        for (const auto& finding : judgement.findings) hand_over(finding, *sink);
        for (const auto& blind_spot : judgement.blind_spots) sink->text(sink->self, blind_spot.c_str());
        return judgement.refusal.value_or(0);
    });
}

std::uint32_t launchcheck_largest_block(const launchcheck_kernel* kernel, std::uint64_t shared,
                                        const launchcheck_sink* sink) {
    return answered(sink, [&] {
        const auto current = kernel->current();
        if (shared > current_dynamic_shared(current, kernel->device)) return 0U;
        return current.required_block ? to_dimension(current.required_block->volume())
                                      : largest_block(current, kernel->device);
    });
}

int launchcheck_explain(int code, const launchcheck_sink* sink) {
    return answered(sink, [&] {
        sink->text(sink->self, explained_text(explain_number(code), false).c_str());
        return 0;
    });
}
