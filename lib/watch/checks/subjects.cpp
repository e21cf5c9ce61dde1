#include "watch/checks/subjects.h"

#include <utility>

#include "check/gaps.h"
#include "model/symbol.h"

namespace launchcheck {
namespace {

// Reading a framework's large modules would slow its start, for kernels that are not the user's to mend.
std::uint64_t largest_for(const KernelOrigin& origin, const Settings& settings) {
    constexpr std::uint64_t largest_of_a_framework = 256 << 10;
    return settings.dry_runs == DryRuns::sampled && provider_of_file(origin.library) &&
                   !is_claimed(origin, settings.own)
               ? largest_of_a_framework
               : largest_code_read;
}

// Nothing if its image is not at hand.
std::optional<KernelCode> read_code(const Step& step, const KernelRecord& record, const KernelOrigin& origin) {
    const auto& kernel = record.kernel;
    const auto capability = record.device.compute_capability;
    const auto largest = largest_for(origin, step.settings);
    const auto read = [&](ImageCode& image) { return image.code(kernel.symbol, capability, largest); };
    auto code = kernel.image ? kernel.image->read(read) : std::nullopt;
    const bool has_ptx = code && code->program;
    step.journal.counts().add(has_ptx ? &Totals::kernels_dry_run : &Totals::kernels_without_ptx);
    if (has_ptx) step.allowance.charge_parsing();
    if (!has_ptx && step.log.is_on()) {
        step.log("dry run: none for {}: {}", origin.name,
                 code ? text("we found no PTX of its code for {} that we can read within {} KiB",
                             architecture_name(capability), largest >> 10)
                      : "its image is not at hand");
    }
    return code;
}

KernelSubject new_subject(const Step& step, const KernelRecord& record) {
    auto origin = origin_of(record.kernel.symbol, &record.kernel);
    const bool is_off = step.settings.dry_runs == DryRuns::off;
    auto code = is_off ? std::nullopt : read_code(step, record, origin);
    KernelSubject subject;
    if (!code) {
        subject.obstacle = coverage_for(is_off                         ? Gap::dry_runs_off
                                        : record.kernel.symbol.empty() ? Gap::undescribed
                                                                       : Gap::no_image);
    } else if (!code->program) {
        subject.obstacle = coverage_for(code->lack);
    } else if (code->location) {
        origin.source = code->location->file;
    }
    subject.code = std::make_shared<const KernelCode>(std::move(code).value_or(KernelCode{}));

    const auto provider = provider_of(origin, step.settings);
    subject.is_own = !provider;
    if (subject.is_own) {
        subject.name = std::move(origin.name);
        return subject;
    }
    step.journal.add_provider(*provider);
    step.journal.counts().add(&Totals::other_kernels);
    if (step.log.is_on())
        step.log("dry run: {} is from {}, by {}", origin.name, *provider,
                 !origin.source.empty()   ? origin.source
                 : origin.library.empty() ? origin.caller
                                          : origin.library);
    return subject;
}

}  // namespace

const KernelSubject& subject_of(const Step& step, KernelRecord& record) {
    return record.of_architecture.get<KernelSubject>([&] { return new_subject(step, record); });
}

KernelOrigin origin_of(const std::string& symbol, const LoadedKernel* kernel) {
    KernelOrigin origin{symbol.empty() ? "(a kernel with no known name)" : demangled(symbol)};
    const auto image = kernel ? kernel->image : nullptr;
    if (image) origin.library = image->library();
    if (!origin.library.empty()) return origin;
    const auto* first_launch = kernel ? kernel->first_launch.load() : nullptr;
    // An image that we did not see loaded is a runtime's, which lies in the module that launches it.
    (image ? origin.caller : origin.library) = caller_of(first_launch ? *first_launch : capture_trace());
    return origin;
}

std::optional<std::string> provider_of(const KernelOrigin& origin, const Settings& settings) {
    return is_claimed(origin, settings.own) ? std::nullopt : provider_of(origin);
}

void add_coverage(const Step& step, const KernelSubject& subject, KernelCoverage entry) {
    if (!subject.is_own) return;
    entry.kernel = subject.name;
    if (!entry.location) entry.location = subject.code->location;
    step.journal.add_coverage(std::move(entry));
}

}  // namespace launchcheck
