#include "support/rows.h"

#include <nlohmann/json.hpp>

#include <map>
#include <random>
#include <sstream>

namespace launchcheck::testing {
namespace {

using nlohmann::json;

int code_of(const json& result) {
    static const std::map<std::string, int> codes{{"CUDA_SUCCESS", 0},
                                                  {"CUDA_ERROR_INVALID_VALUE", 1},
                                                  {"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", 701},
                                                  {"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", 720},
                                                  {"CUDA_ERROR_INVALID_CLUSTER_SIZE", 912}};
    return result.is_number() ? result.get<int>() : codes.at(result);
}

Dim3 size_of(const json& size) { return {size[0], size[1], size[2]}; }
json to_list(Dim3 size) { return {size.x, size.y, size.z}; }

Row parse_row(const json& line) {
    Row row{line["api"], line["kernel"], {size_of(line["grid"]), size_of(line["block"]), line["shared"]}};
    if (line.contains("cluster")) row.launch.set_cluster(size_of(line["cluster"]));
    row.launch.cooperative = line.value("cooperative", false);
    row.launch.graph_node = row.api == "cuGraphAddKernelNode" || row.api == "capture";
    row.non_portable_cluster = line.value("non_portable_cluster", false);
    if (line.contains("set_max_dynamic_shared")) {
        row.opt_in = line["set_max_dynamic_shared"][0];
        row.opt_in_result = code_of(line["set_max_dynamic_shared"][1]);
    }
    if (line.contains("blocks_per_sm")) row.blocks_per_sm = line["blocks_per_sm"];
    if (line.contains("max_active_clusters")) row.max_active_clusters = line["max_active_clusters"];
    row.result = code_of(line["result"]);
    if (line.contains("instantiate")) row.instantiate = code_of(line["instantiate"]);
    return row;
}

json print_row(const Row& row) {
    json line{{"api", row.api},
              {"kernel", row.kernel},
              {"grid", to_list(row.launch.grid)},
              {"block", to_list(row.launch.block)},
              {"shared", row.launch.shared},
              {"result", row.result}};
    if (row.launch.cluster) line["cluster"] = to_list(*row.launch.cluster);
    if (row.launch.cooperative) line["cooperative"] = true;
    if (row.non_portable_cluster) line["non_portable_cluster"] = true;
    if (row.opt_in) line["set_max_dynamic_shared"] = {*row.opt_in, row.opt_in_result};
    if (row.blocks_per_sm) line["blocks_per_sm"] = *row.blocks_per_sm;
    if (row.max_active_clusters) line["max_active_clusters"] = *row.max_active_clusters;
    if (row.instantiate) line["instantiate"] = *row.instantiate;
    return line;
}

class Dice {
public:
    explicit Dice(unsigned seed) : engine_{seed} {}

    std::uint32_t between(std::uint32_t low, std::uint32_t high) {
        return static_cast<std::uint32_t>(low + engine_() % (std::uint64_t{high} - low + 1));
    }
    bool percent(std::uint32_t chance) { return between(1, 100) <= chance; }

    template <class Value>
    Value one_of(const std::vector<Value>& values) {
        return values[engine_() % values.size()];
    }

    Dim3 block() {
        if (percent(8))
            return one_of<Dim3>(
                {{0}, {8, 0}, {1025}, {33, 32}, {1, 1, 65}, {2, 2, 300}, {~0U, ~0U, ~0U}, {65536, 65536}});
        return one_of<Dim3>({{1},
                             {64},
                             {32, 4},
                             {32, 4},
                             {128},
                             {1, 1, 64},
                             {between(1, 1024)},
                             {between(1, 200)},
                             {32 * between(1, 31) + between(0, 1)},
                             {between(1, 32), between(1, 16), between(1, 2)}});
    }

    Dim3 cluster() {
        if (percent(8)) return one_of<Dim3>({{0}, {2, 0}, {65536, 65536}, {1U << 31, 2}});
        return one_of<Dim3>({{1},
                             {2},
                             {4},
                             {3, 2, 2},
                             {between(1, 18)},
                             {1, between(1, 17)},
                             {between(1, 4), between(1, 3), between(1, 2)}});
    }

    Dim3 grid(const std::optional<Dim3>& cluster) {
        if (percent(8))
            return one_of<Dim3>({{0}, {4, 2, 0}, {12, 65536}, {1, 65535}, {1, 1, 65536}, {1U << 31}, {~0U, ~0U, ~0U}});
        const bool fits = cluster && !cluster->has_zero() && cluster->volume() < 100 && percent(85);
        const auto unit = fits ? *cluster : one_of<Dim3>({{1}, {4}, {12, 2, 2}});
        const auto steps =
            one_of<std::uint32_t>({1, between(1, 40), between(1, 600), 132 * between(1, 32) + between(0, 1)});
        return {unit.x * steps, unit.y * between(1, 2), unit.z};
    }

    std::uint32_t shared(std::optional<int> opt_in) {
        if (percent(55)) return 0;
        const std::uint32_t limit = opt_in.value_or(one_of<int>({49152, 48152, 9152}));
        return one_of<std::uint32_t>({limit, limit + 1, between(0, 9000), between(0, 49152), between(0, 240000),
                                      0 - between(1, 2500), between(0, ~0U)});
    }

private:
    std::mt19937 engine_;
};

}  // namespace

std::vector<Row> parse_rows(const std::string& lines) {
    std::vector<Row> rows;
    std::istringstream stream{lines};
    for (std::string line; std::getline(stream, line);) rows.push_back(parse_row(json::parse(line)));
    return rows;
}

std::string print_rows(const std::vector<Row>& rows) {
    std::string lines;
    for (const auto& row : rows) lines += print_row(row).dump() + '\n';
    return lines;
}

std::vector<Row> random_rows(const std::vector<std::string>& kernels, std::size_t count, unsigned seed) {
    Dice dice{seed};
    std::vector<Row> rows(count);
    for (auto& row : rows) {
        row.api =
            dice.one_of<std::string>({"cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchKernelEx", "cuLaunchKernelEx",
                                      "cuLaunchCooperativeKernel", "cuGraphAddKernelNode", "capture"});
        row.kernel = dice.one_of(kernels);
        const bool has_attributes = row.api == "cuLaunchKernelEx" || row.api == "capture";
        if (has_attributes && dice.percent(50)) row.launch.cluster = dice.cluster();
        if (dice.percent(35)) row.opt_in = dice.one_of<int>({0, 1024, 65536, 192448, 192449, 231448, 232448, 232449});
        row.non_portable_cluster = dice.percent(35);
        row.launch.grid = dice.grid(row.launch.cluster);
        row.launch.block = dice.block();
        row.launch.shared = dice.shared(row.opt_in);
        row.launch.cooperative = row.api == "cuLaunchCooperativeKernel" || (has_attributes && dice.percent(25));
        row.launch.graph_node = row.api == "cuGraphAddKernelNode" || row.api == "capture";
    }
    return rows;
}

}  // namespace launchcheck::testing
