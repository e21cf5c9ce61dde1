#include "support/row_checks.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>

#include "binary/bytes.h"
#include "binary/image.h"
#include "limits/check.h"
#include "limits/occupancy.h"
#include "support/watched.h"

namespace launchcheck::testing {

Kernels kernels_in(const Words& images) {
    Kernels kernels;
    for (const auto& path : images) {
        const MappedFile file{path};
        for (const auto& kernel : kernels_of(modules_of(file.bytes()).at(0).at(0))) {
            if (kernel.parameters->size() == 1) kernels[kernel.symbol] = kernel;
        }
    }
    return kernels;
}

std::vector<Row> random_rows(const Kernels& kernels, std::size_t count, unsigned seed) {
    Words names;
    for (const auto& [name, kernel] : kernels) names.push_back(name);
    return random_rows(names, count, seed);
}

std::vector<Row> recorded_rows() {
    auto rows = parse_rows(read_file(TEST_FILES "/data/h100/verdicts.jsonl"));
    REQUIRE(rows.size() == 6000);
    return rows;
}

Kernel kernel_for(const Row& row, const Kernels& kernels) {
    auto kernel = kernels.at(row.kernel);
    if (row.opt_in && row.opt_in_result == 0) kernel.max_dynamic_shared = row.opt_in;
    kernel.non_portable_cluster = row.non_portable_cluster;
    return kernel;
}

void check_rules_against(const std::vector<Row>& rows, const Kernels& kernels, const Device& device) {
    std::size_t refused = 0;
    std::size_t occupancies = 0;
    for (const auto& row : rows) {
        INFO(print_rows({row}));
        const auto kernel = kernel_for(row, kernels);
        const auto judgement = judge({row.launch, kernel, device, {.max_active_clusters = row.max_active_clusters}});
        const int predicted = judgement.refusal.value_or(0);
        if (row.api == "capture") {
            // A capture applies each attribute as a call of its own, so the first of several errors may be another.
            CHECK((predicted != 0) == (row.final_result() != 0));
        } else {
            CHECK(predicted == row.final_result());
        }
        CHECK(judgement.refusal_awaits_instantiation == (row.instantiate > 0));
        CHECK(judgement.findings.empty() == (predicted == 0));
        refused += row.final_result() != 0 ? 1 : 0;
        if (!row.blocks_per_sm) continue;
        ++occupancies;
        CHECK(occupancy(kernel, device, to_dimension(row.launch.block.volume()), row.launch.granted_shared())
                  .blocks_per_sm == *row.blocks_per_sm);
    }
    MESSAGE(rows.size(), " launches, of which the driver refused ", refused, " and gave the occupancy of ",
            occupancies);
}

std::vector<Row> launch_watched(const std::vector<Row>& rows, const Words& images, const Words& environment) {
    const auto run = watched(Words{program("launch_rows"), scratch_file(print_rows(rows))} + images, environment);
    auto answered = parse_rows(run.out);
    REQUIRE(answered.size() == rows.size());
    const auto summary = run.summary();
    CHECK(summary["launches"].get<std::size_t>() + summary["graph_nodes"].get<std::size_t>() == rows.size());
    CHECK(summary["refused"] ==
          std::ranges::count_if(answered, [](const Row& row) { return row.final_result() != 0; }));
    CHECK(summary["mispredicted"] == 0);
    CHECK(summary["dropped"] == 0);
    CHECK(summary["blind_spots"] == Json::array());
    for (const auto& finding : run.findings()) CHECK_MESSAGE(finding["rule"] != "unexplained-refusal", finding.dump());
    return answered;
}

}  // namespace launchcheck::testing
