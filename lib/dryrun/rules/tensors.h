// The findings on arguments that come from a framework.

#pragma once

#include <optional>
#include <string_view>

#include "dryrun/rules/witnesses.h"
#include "model/arguments.h"

namespace launchcheck {

Finding tensor_overrun(const Witness& witness, const Witnessed& seen);
Finding wrong_element_type(const Witness& witness, const Witnessed& seen);
Finding wrong_layout(const Witness& witness, const Witnessed& seen);

// `bytes` are the parameter's, which the kernel reads whole. Nothing, if it may find in them the value that was given.
std::optional<Finding> wrong_scalar(const GivenScalar& given, NumberKind read_as, std::string_view bytes,
                                    std::string_view kernel);

}  // namespace launchcheck
