#include "probes/launcher.h"

#include <array>
#include <chrono>
#include <vector>

#include "probes/kernels.h"

#define CALL(symbol) function<decltype(::symbol)>(#symbol)

namespace launchcheck {
namespace {

using Kind = ProbeKernel::Kind;

}  // namespace

Launcher::Launcher(const Driver& driver, int device) : driver_{driver} {
    CUcontext context = nullptr;
    start_result_ = CALL(cuDevicePrimaryCtxRetain)(&context, device);
    if (start_result_ == CUDA_SUCCESS) start_result_ = CALL(cuCtxSetCurrent)(context);
    if (start_result_ == CUDA_SUCCESS) start_result_ = CALL(cuMemAlloc_v2)(&witness_, sizeof(Evidence));
}

CUresult Launcher::prepare(const Trial& trial) {
    if (start_result_ != CUDA_SUCCESS) return start_result_;
    if (loaded_ != trial.kernel) {
        if (module_) CALL(cuModuleUnload)(module_);
        module_ = nullptr;
        loaded_.reset();
        if (const auto error = CALL(cuModuleLoadData)(&module_, ptx_of(trial.kernel).c_str())) return error;
        if (const auto error = CALL(cuModuleGetFunction)(&function_, module_, "probe")) return error;
        loaded_ = trial.kernel;
    }
    const auto set = CALL(cuFuncSetAttribute);
    if (trial.opts_in)
        return set(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(trial.shared));
    if (trial.kernel == ProbeKernel{Kind::cluster, 1})
        return set(function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return CUDA_SUCCESS;
}

CUresult Launcher::launch(const Trial& trial) {
    const auto& [kernel, grid, block, shared, opts_in] = trial;
    std::uint32_t last = (kernel.kind == Kind::dynamic_shared ? shared : kernel.size) - 1;
    std::vector<std::uint8_t> rest(kernel.kind == Kind::parameters ? kernel.size - fixed_parameter_bytes : 1);
    rest.back() = static_cast<std::uint8_t>(token_);
    std::array<void*, 4> arguments{&witness_, &token_, &last, rest.data()};

    if (kernel.kind == Kind::cooperative) {
        return CALL(cuLaunchCooperativeKernel)(function_, grid.x, 1, 1, block.x, 1, 1, 0, nullptr, arguments.data());
    }
    if (kernel.kind == Kind::cluster) {
        CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
        cluster.value.clusterDim = {grid.x, 1, 1};
        const CUlaunchConfig config{grid.x, 1, 1, block.x, 1, 1, 0, nullptr, &cluster, 1};
        return CALL(cuLaunchKernelEx)(&config, function_, arguments.data(), nullptr);
    }
    return CALL(cuLaunchKernel)(function_, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, nullptr,
                                arguments.data(), nullptr);
}

void Launcher::ask_claims(const Trial& trial, Outcome& outcome) const {
    const auto attribute = [&](CUfunction_attribute id) {
        return driver_.function_attribute.ask<int>(id, function_).value_or(0);
    };
    outcome.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
    outcome.max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    std::size_t total = 0;
    outcome.free_memory = CALL(cuMemGetInfo_v2).ask<std::size_t>(&total).value_or(0);
    if (trial.kernel.kind == Kind::cooperative) {
        outcome.blocks_per_sm =
            driver_.active_blocks.ask<int>(function_, static_cast<int>(trial.block.x), std::size_t{0}).value_or(0);
    }
    if (trial.kernel.kind == Kind::cluster) {
        const CUlaunchConfig config{1, 1, 1, trial.block.x, 1, 1};
        outcome.largest_cluster = driver_.largest_cluster.ask<int>(function_, &config).value_or(0);
    }
}

CUresult Launcher::run(const Trial& trial, Outcome& outcome) {
    if (const auto error = prepare(trial)) return error;
    ask_claims(trial, outcome);
    Evidence witness;
    if (const auto error = CALL(cuMemcpyHtoD_v2)(witness_, &witness, sizeof witness)) return error;

    token_ = token_ % 255 + 1;  // It has to fit in a byte, and differ from what the last trial left in memory.
    const auto start = std::chrono::steady_clock::now();
    if (const auto error = launch(trial)) return error;
    if (const auto error = CALL(cuMemcpyDtoH_v2)(&witness, witness_, sizeof witness)) return error;
    outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    outcome.proved = witness.block == trial.block && witness.grid == trial.grid && witness.token == token_ &&
                     witness.arrivals == (trial.kernel.kind == Kind::cooperative ? trial.grid.x : 0);
    return CUDA_SUCCESS;
}

Outcome Launcher::attempt(const Trial& trial) {
    Outcome outcome;
    outcome.error = run(trial, outcome);
    return outcome;
}

}  // namespace launchcheck
