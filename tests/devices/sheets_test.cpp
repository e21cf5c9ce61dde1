#include <doctest/doctest.h>

#include <random>

#include "devices/built_in.h"
#include "devices/listing.h"
#include "model/input.h"
#include "model/text.h"

using namespace launchcheck;

namespace {

const std::vector<std::string> device_query{
    "Device 3: \"Tesla T4\"",
    "  CUDA Capability Major/Minor version number:    7.5",
    "  (040) Multiprocessors, (064) CUDA Cores/MP:    2560 CUDA Cores",
    "  Maximum Texture Dimension Size (x,y,z)         1D=(131072), 2D=(131072, 65536)",
    "  Total amount of shared memory per block:       49152 bytes",
    "  Maximum number of threads per block:           1024",
    "  Max dimension size of a thread block (x,y,z): (1024, 1024, 64)",
    "  Max dimension size of a grid size    (x,y,z): (2147483647, 65535, 65535)"};

const std::string t4 = "Tesla T4 7.5 1024 (1024, 1024, 64) (2147483647, 65535, 65535) 49152 40";

std::string digest(const std::string& listing) {
    std::vector<std::string> parts;
    for (const auto& sheet : read_sheets(listing)) {
        parts.push_back(format("{} {}", sheet.name, to_text(sheet.compute_capability)));
        for (const auto& [limit, entry] : sheet.limits) {
            parts.push_back(row_of(limit).kind == LimitRow::Kind::size ? to_text(entry.value)
                                                                       : format("{}", entry.value.x));
        }
    }
    return joined(parts, " ");
}

}  // namespace

TEST_CASE("a listing reads the same with any marks before its lines, and any ends") {
    for (const auto* lead : {"", "\t", "# ", "// ", "> > ", " * ", "12\t", "7: ", "\xC2\xA0\xC2\xA0", "(1) "}) {
        for (const auto* end : {"\n", "\r\n", "\r", "  \n\n"}) {
            CHECK(digest(lead + joined(device_query, std::string{end} + lead)) == t4);
        }
    }
    std::string wide = "\xFF\xFE";
    for (const char each : joined(device_query, "\r\n")) wide += {each, '\0'};
    CHECK(digest(wide) == t4);
    CHECK(read_sheets(joined(device_query, "\n")).at(0).index == 3);
}

TEST_CASE("home-made listings") {
    CHECK(digest("Device 0: \xE2\x80\x9CTesla T4\xE2\x80\x9D\nCUDA Capability Major revision number: 7\n"
                 "CUDA Capability Minor revision number: 5\nNumber of multiprocessors: 40\nShared memory per block: "
                 "48.0 KB\n"
                 "Max threads per block: 1,024\nMax thread dimensions: 1024,1024,64\n"
                 "Max grid dimensions: 2,147,483,647 x 65,535 x 65,535") == t4);
    CHECK(digest("name = Tesla T4\nmajor = 7\nminor = 5\nmultiProcessorCount = 40\nsharedMemPerBlock = 49152\n"
                 "maxThreadsPerBlock = 1024\nmaxThreadsDim[0] = 1024\nmaxThreadsDim[1] = 1024\nmaxThreadsDim[2] = 64\n"
                 "MAX_GRID_DIM_X: 2147483647\nMAX_GRID_DIM_Y: 65535\nMAX_GRID_DIM_Z: 65535") == t4);
}

TEST_CASE("a size in KiB is not taken for bytes") {
    const std::string head = "Device 0 name: T4\nComputational Capabilities: 7, 5\n";
    for (const auto* line : {"Shared memory per block (Kbytes) 48.0", "Shared memory/block: 48 [kB]",
                             "Shared memory per block: 49152 bytes (48 KiB)"}) {
        CHECK(digest(head + line) == "T4 7.5 49152");
    }
    CHECK_THROWS_WITH(digest(head + "Shared memory per block: 48"), "no GPU has a shared_per_block of 48");
}

TEST_CASE("each GPU of a listing has its own values, and remarks around it add none") {
    const auto one = joined(device_query, "\n") + "\n";
    CHECK(digest(one + one) == t4 + " " + t4);
    CHECK(digest("My card has compute capability 7.5.\n" + one + "Why is the maximum threads per block 1024?") == t4);
}

TEST_CASE("what is filled in is marked, and an unknown architecture is not guessed") {
    auto known =
        read_sheets("Compute capability: 8.6\nThreads per block: 512\nShared memory per block: zu bytes").at(0);
    fill_from_architecture(known);
    CHECK(!known.limits.at(Limit::max_threads_per_block).from_architecture);
    CHECK(known.limits.at(Limit::shared_per_block).from_architecture);
    CHECK(device_of(known).max_threads_per_block == 512);
    CHECK(device_of(known).shared_per_block_opt_in == 101376);
    CHECK(!device_of(known).multiprocessors);

    auto future = read_sheets("Compute capability: 14.0\nThreads per block: 2048").at(0);
    fill_from_architecture(future);
    CHECK(future.limits.size() == 1);
    CHECK_THROWS_AS(device_of(future), InputError);
}

TEST_CASE("a text that is neither names what it lacks") {
    CHECK_THROWS_WITH(read_sheets("Threads per block: 1024"),
                      "not a profile or a device listing: it has no compute capability, as in 'CUDA Capability "
                      "Major/Minor version number: 8.6'");
    CHECK_THROWS_WITH(read_sheets("{}"), "not a profile: it has no list of \"devices\"");
    CHECK_THROWS_WITH(read_sheets(R"({"devices": [{"compute_capability": "8.6", "max_grid": [1, 2]}]})"),
                      "max_grid must be a list of three numbers");
    CHECK_THROWS_WITH(read_sheets(R"({"devices": [{"compute_capability": "8.6", "shared_per_sm": 0}]})"),
                      "no GPU has a shared_per_sm of 0");
    CHECK_THROWS_WITH(read_sheets(R"({"schema_version": 2, "devices": [1]})"),
                      "the profile is of a later format than this launchcheck reads");
    CHECK_THROWS_WITH(read_sheets("{\"devices\":" + std::string(100000, '[')),
                      "not a profile: it is nested over 16 deep");
}

TEST_CASE("a damaged text is read or refused, and nothing worse") {
    std::mt19937 random{1};
    const std::string profile =
        R"({"schema_version": 1, "devices": [{"name": "a", "index": 0, "compute_capability": "8.6",
        "max_block": [1, 2, 3], "watchdog": true, "from_architecture": ["watchdog"], "driver": {"mig": false}, "probes": [{"found": 1}]}]})";
    for (const auto& whole : {joined(device_query, "\n"), profile}) {
        int refused = 0;
        for (int i = 0; i < 3000; ++i) {
            auto damaged = whole;
            damaged[random() % damaged.size()] = whole[random() % whole.size()];
            damaged.erase(random() % damaged.size(), random() % 20);
            try {
                read_sheets(damaged);
            } catch (const InputError&) {
                ++refused;
            }
        }
        CHECK(refused > 10);
    }
}
