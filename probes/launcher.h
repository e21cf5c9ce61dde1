#pragma once

#include <optional>

#include "driver/driver.h"
#include "probes/trial.h"

namespace launchcheck {

// Makes trials on one GPU, in a context that lasts until the process ends. A trial may kill that context.
class Launcher {
public:
    Launcher(const Driver& driver, int device);

    Outcome attempt(const Trial& trial);

private:
    // These return the first error.
    CUresult prepare(const Trial& trial);
    CUresult launch(const Trial& trial);
    CUresult run(const Trial& trial, Outcome& outcome);
    void ask_claims(const Trial& trial, Outcome& outcome) const;

    template <class Signature>
    DriverFunction<Signature> function(std::string_view symbol) const {
        return {driver_.module, symbol};
    }

    Driver driver_;
    CUresult start_result_ = CUDA_SUCCESS;
    CUdeviceptr witness_ = 0;
    std::optional<ProbeKernel> loaded_;
    CUmodule module_ = nullptr;
    CUfunction function_ = nullptr;
    std::uint32_t token_ = 0;
};

}  // namespace launchcheck
