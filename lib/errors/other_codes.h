// The statuses of cuBLAS, cuDNN, cuSPARSE, cuSOLVER, cuFFT and NCCL, and the driver's Xid events.

#pragma once

#include <optional>
#include <string_view>

#include "model/answers.h"

namespace launchcheck {

// Such as CUBLAS_STATUS_NOT_SUPPORTED or ncclSystemError, in any letter case.
std::optional<ExplainedMessage> status_named(std::string_view name);

// `word` is a library's name, or that of one of its functions.
std::optional<ExplainedMessage> status_numbered(std::string_view word, int number);

// NCCL's own text for a status, anywhere in a line.
std::optional<ExplainedMessage> status_by_text(std::string_view lower_case_line);

// An event that the driver writes to the kernel's log. One that is not in the table gets a pointer to NVIDIA's catalog.
ExplainedMessage explained_xid(int number);

}  // namespace launchcheck
