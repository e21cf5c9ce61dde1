#include <doctest/doctest.h>

#include <sstream>

#include "devices/built_in.h"
#include "devices/stored_device.h"
#include "model/input.h"
#include "model/text.h"
#include "support/command.h"

using namespace launchcheck;

TEST_CASE("an architecture can be spelled in several ways") {
    for (const auto* name : {"sm_90", "SM_90", "sm90", "sm_90a", "compute_90", "9.0"}) {
        CHECK(named_device(name).compute_capability == ComputeCapability{9, 0});
    }
    CHECK(named_device("sm_121").compute_capability == ComputeCapability{12, 1});
}

TEST_CASE("only a product knows its multiprocessors") {
    CHECK(!named_device("sm_90").multiprocessors);
    CHECK(named_device("H100 SXM").multiprocessors == 132);
}

TEST_CASE("each name of a product leads to that product, and its architecture is known") {
    for (const auto& product : built_in_products()) {
        const auto names = format("{}|{}|{}", product.id, product.name, product.other_names);
        for (const auto name : split(names, '|')) {
            if (!name.empty()) CHECK_MESSAGE(named_device(name).name == product.name, name);
        }
    }
}

TEST_CASE("an unknown device is not guessed") {
    for (const auto* name : {"sm_91", "sm_", "8.", "", "h100-sxm5000", "sm_99999999999999"}) {
        CHECK_THROWS_AS(named_device(name), InputError);
    }
}

TEST_CASE("the table agrees with the published limits") {
    std::istringstream table{testing::read_file(TEST_FILES "/data/limits.csv")};
    std::string line;
    REQUIRE(std::getline(table, line));
    std::size_t rows = 0;
    for (; std::getline(table, line); ++rows) {
        INFO(line);
        std::istringstream cells{line};
        std::string cell;
        std::getline(cells, cell, ',');
        const auto device = named_device(cell);
        const auto [block, grid] = std::pair{device.max_block, device.max_grid};
        for (const auto value : std::initializer_list<std::optional<std::uint32_t>>{
                 device.max_threads_per_block, block.x, block.y, block.z, grid.x, grid.y, grid.z,
                 device.registers_per_sm, device.registers_per_block, device.registers_per_thread,
                 device.max_threads_per_sm, device.max_blocks_per_sm, device.shared_per_block,
                 device.shared_per_block_opt_in, device.shared_per_sm}) {
            std::getline(cells, cell, ',');
            CHECK((value ? std::to_string(*value) : "") == cell);
        }
    }
    CHECK(rows == built_in_capabilities().size());
}
