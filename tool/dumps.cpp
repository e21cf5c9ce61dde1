#include "dumps.h"

#include <filesystem>

#include "binary/bytes.h"
#include "binary/core_dump.h"
#include "driver/core_dumps.h"
#include "model/catalogue.h"
#include "model/text.h"
#include "results/record.h"
#include "rules/faults.h"

namespace launchcheck {
namespace {

std::vector<Finding> findings_in(const std::string& path) {
    try {
        return dump_findings(read_core_dump(MappedFile{path}.bytes()));
    } catch (const InputError& damage) {
        return {finding_of(rule::kernel_fault,
                           format("a kernel faulted, but its core dump cannot be read: {}", damage.what()))};
    }
}

// A process waits while the driver writes its dump, and so leaves a note of a hang. After a fault that note is wrong.
void remove_last_words(const std::filesystem::path& dump) {
    const auto stem = dump.stem().string();
    const auto process = stem.substr(stem.rfind('-') + 1);
    std::error_code ignored;
    for (const auto& file : std::filesystem::directory_iterator{dump.parent_path(), ignored}) {
        if (matches(file.path().filename().string(), format("*-{}-*{}", process, last_words_suffix)))
            std::filesystem::remove(file, ignored);
    }
}

}  // namespace

std::vector<Finding> collect_dumps(const std::string& folder, const Origin& origin) {
    std::vector<Finding> findings;
    std::error_code error;
    for (const auto& file : std::filesystem::directory_iterator{folder, error}) {
        if (file.path().extension() != dump_suffix) continue;
        const auto name = file.path().filename().string();
        std::filesystem::copy_file(file, name, std::filesystem::copy_options::overwrite_existing, error);
        const auto kept = error ? format("could not be kept as {}: {}", name, error.message()) : "is in " + name;
        for (auto& finding : findings_in(file.path())) {
            if (finding.rule == rule::kernel_fault.id) remove_last_words(file.path());
            finding.notes.push_back(
                format("The driver ends a process once it has written its core dump, which {}.", kept));
            finding.origin = {origin.host, std::nullopt, origin.rank};
            if (origin.rank) finding.ranks = {*origin.rank};
            findings.push_back(std::move(finding));
        }
    }
    return findings;
}

}  // namespace launchcheck
