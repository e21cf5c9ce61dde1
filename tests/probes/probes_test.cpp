#include "probes/probes.h"

#include <doctest/doctest.h>

#include <random>
#include <set>

#include "probes/kernels.h"
#include "support/command.h"

using namespace launchcheck;

TEST_CASE("the search finds any limit from any guess, and tries the value past it") {
    std::mt19937 random{1};
    const auto any = [&] { return static_cast<std::uint32_t>(random() >> random() % 32); };
    for (int i = 0; i < 10000; ++i) {
        const auto limit = any();
        const auto most = i % 2 == 0 ? ~0U : std::max(1U, any());
        const auto guess = i % 3 == 0 ? limit : any();
        std::set<std::uint32_t> tried;
        const auto found = find_largest(1, most, guess, [&](std::uint32_t value) {
            REQUIRE((value >= 1 && value <= most && tried.insert(value).second));
            return value <= limit;
        });
        REQUIRE(found.value_or(0) == std::min(limit, most));
        REQUIRE((limit >= most || tried.contains(limit + 1)));
        REQUIRE(tried.size() <= (guess == limit ? 2 : 50));
    }
}

TEST_CASE("each probe kernel compiles, and takes what it is meant to") {
    using enum ProbeKernel::Kind;
    const std::vector<std::pair<ProbeKernel, std::string>> kernels{{{shape}, "Used"},
                                                                   {{static_shared, 1001}, " 1001 bytes smem"},
                                                                   {{dynamic_shared}, "Used"},
                                                                   {{registers, 65}, "Used 65 registers"},
                                                                   {{registers, 200}, "Used 200 registers"},
                                                                   {{parameters, 17}, "Used"},
                                                                   {{parameters, 32764}, "Used"},
                                                                   {{local, 100000}, " 100000 bytes stack frame"},
                                                                   {{cluster}, "Used"},
                                                                   {{cooperative}, "Used"}};
    for (const auto& [kernel, expected] : kernels) {
        const auto source = testing::scratch_file(ptx_of(kernel));
        const auto outcome = testing::execute({PTXAS, "-v", "-arch=sm_90", source, "-o", testing::scratch_path()});
        INFO(outcome.err);
        CHECK(outcome.status == 0);
        CHECK(testing::contains(outcome.err + outcome.out, expected));
    }
}
