#include "errors/errors.h"

#include "errors/codes.h"
#include "model/text.h"

namespace launchcheck {

std::string error_name(CudaError error) {
    const auto* row = find_error(error.code);
    if (!row) return format("error {}", error.code);
    return std::string{error.from_runtime && !row->runtime_name.empty() ? row->runtime_name : row->name()};
}

std::string error_name_and_text(CudaError error) {
    const auto* row = find_error(error.code);
    return row && !row->cuda_text.empty() ? format("{} (\"{}\")", error_name(error), row->cuda_text)
                                          : error_name(error);
}

std::string_view error_meaning(CudaError error) {
    const auto* row = find_error(error.code);
    return row ? row->meaning : "";
}

bool is_fatal(CudaError error) {
    const auto* row = find_error(error.code);
    return row && row->fatal;
}

}  // namespace launchcheck
