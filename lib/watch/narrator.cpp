#include "watch/narrator.h"

#include <algorithm>
#include <vector>

#include "driver/queries.h"
#include "model/symbol.h"

namespace launchcheck {
namespace {

std::string contents_text(const ImageCode& image) {
    std::set<std::string> machine_code;
    std::set<std::string> ptx;
    for (const auto& module : image.modules()) {
        for (const auto& code : module) (code.target.is_ptx() ? ptx : machine_code).insert(code.target.architecture());
    }
    const auto part = [](std::string_view kind, const std::set<std::string>& targets) {
        return targets.empty() ? text("no {}", kind)
                               : text("{} for {}", kind, listed({targets.begin(), targets.end()}));
    };
    return text("has {}, and {}", part("machine code", machine_code), part("PTX", ptx));
}

}  // namespace

// Each runtime calls cuInit, and so may each thread.
void Narrator::tell_of_libraries() {
    const auto tell = [&](const std::string& line) {
        if (const std::scoped_lock lock{mutex_}; told_.insert(line).second) log("{}", line);
    };
    const auto driver = state.machine.driver();
    tell(text("driver: {}, for CUDA {}", driver->module.path(), cuda_version(*driver)));
    for (const auto* function : definitions_of("cudaLaunchKernel")) {
        if (const auto module = module_at(function)) tell(text("runtime: shared, {}", module->path()));
    }
}

void Narrator::on(const event::DriverStarted& /*started*/) {
    if (log.is_on()) tell_of_libraries();
}

void Narrator::on(const event::StartFailed& failed) {
    if (!log.is_on()) return;
    tell_of_libraries();
    log("driver: {} returned {}", failed.name, error_name_and_text(failed.error));
}

void Narrator::on(const event::ImageLoaded& loaded) const {
    if (!log.is_on()) return;
    const auto& image = loaded.image;
    if (!image) return log("image: one is not kept, since it cannot be read or is over the caps on copies");
    log("image: {} from {} {}", counted(image->size(), "byte"), image->library().empty() ? "memory" : image->library(),
        image->read(contents_text).value_or("cannot be read"));
}

void Narrator::on(const event::KernelAccepted& accepted) const {
    if (!log.is_on() || !accepted.fresh || !accepted.fresh->record) return;
    struct Told {};
    auto& record = *accepted.fresh->record;
    record.notes.get<Told>([&] {
        const auto& image = record.kernel.image;
        log("kernel: {} is first seen on {}, from {}", demangled(record.kernel.symbol), to_text(record.device),
            !image                     ? "an image that we do not have"
            : image->library().empty() ? "an image in memory"
                                       : image->library());
        return Told{};
    });
}

}  // namespace launchcheck
