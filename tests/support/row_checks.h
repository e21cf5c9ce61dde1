#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/facts.h"
#include "support/command.h"
#include "support/rows.h"

namespace launchcheck::testing {

using Kernels = std::map<std::string, Kernel>;

inline const Words own_images{image("limits.cubin"), image("declared.cubin")};
inline const Words recorded_images{TEST_FILES "/data/h100/kernels.cubin", TEST_FILES "/data/h100/kernels_ptx.cubin"};

// Those that take one pointer.
Kernels kernels_in(const Words& images);
std::vector<Row> random_rows(const Kernels& kernels, std::size_t count, unsigned seed);

// The H100's recorded verdicts. Skips the test where they are not at hand.
std::vector<Row> recorded_rows();

// The row's kernel, after the row's opt-ins.
Kernel kernel_for(const Row& row, const Kernels& kernels);

// The rules must refuse exactly the rows that the driver refused, with its code, and agree on occupancy.
void check_rules_against(const std::vector<Row>& rows, const Kernels& kernels, const Device& device);

// Makes the launches under `launchcheck run`, which must explain each refusal and expect no other. Returns the rows
// with the driver's verdicts.
std::vector<Row> launch_watched(const std::vector<Row>& rows, const Words& images, const Words& environment);

}  // namespace launchcheck::testing
