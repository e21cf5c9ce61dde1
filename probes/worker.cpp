#include "probes/worker.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <vector>

#include "driver/driver.h"
#include "driver/queries.h"
#include "errors/errors.h"

#define CALL(symbol) DriverFunction<decltype(::symbol)>(driver_.module, #symbol)

namespace launchcheck {
namespace {

using Kind = ProbeKernel::Kind;

// Makes trials on one GPU, in a context that lasts until the process ends. A trial may kill that context.
class TrialRunner {
public:
    TrialRunner(const Driver& driver, int device) : driver_{driver} {
        CUcontext context = nullptr;
        start_result_ = CALL(cuDevicePrimaryCtxRetain)(&context, device);
        if (start_result_ == CUDA_SUCCESS) start_result_ = CALL(cuCtxSetCurrent)(context);
        if (start_result_ == CUDA_SUCCESS) start_result_ = CALL(cuMemAlloc_v2)(&witness_, sizeof(Proof));
    }

    TrialResult attempt(const Trial& trial) {
        TrialResult outcome;
        outcome.error = run(trial, outcome);
        return outcome;
    }

private:
    // These return the first error.
    CUresult prepare(const Trial& trial) {
        if (start_result_ != CUDA_SUCCESS) return start_result_;
        if (loaded_ != trial.kernel) {
            if (module_) driver_.unload_module(module_);
            module_ = nullptr;
            loaded_.reset();
            if (const auto error = CALL(cuModuleLoadData)(&module_, ptx_of(trial.kernel).c_str())) return error;
            if (const auto error = driver_.module_function(&function_, module_, "probe")) return error;
            loaded_ = trial.kernel;
        }
        const auto& set = driver_.set_function_attribute;
        if (trial.opts_in)
            return set(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(trial.shared));
        if (trial.kernel == ProbeKernel{Kind::cluster, 1})
            return set(function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
        return CUDA_SUCCESS;
    }

    CUresult launch(const Trial& trial) {
        const auto& [kernel, grid, block, shared, opts_in] = trial;
        std::uint32_t last = (kernel.kind == Kind::dynamic_shared ? shared : kernel.size) - 1;
        std::vector<std::uint8_t> rest(kernel.kind == Kind::parameters ? kernel.size - fixed_parameter_bytes : 1);
        rest.back() = static_cast<std::uint8_t>(token_);
        std::array<void*, 4> arguments{&witness_, &token_, &last, rest.data()};

        if (kernel.kind == Kind::cooperative) {
            return CALL(cuLaunchCooperativeKernel)(function_, grid.x, 1, 1, block.x, 1, 1, 0, nullptr,
                                                   arguments.data());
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

    CUresult run(const Trial& trial, TrialResult& outcome) {
        if (const auto error = prepare(trial)) return error;
        ask_claims(trial, outcome);
        Proof witness;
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

    void ask_claims(const Trial& trial, TrialResult& outcome) const {
        const auto attribute = [&](CUfunction_attribute id) {
            return driver_.function_attribute.ask<int>(id, function_).value_or(0);
        };
        outcome.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
        outcome.max_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        outcome.free_memory = query_free_memory(driver_).value_or(0);
        if (trial.kernel.kind == Kind::cooperative) {
            outcome.blocks_per_sm =
                driver_.active_blocks.ask<int>(function_, static_cast<int>(trial.block.x), std::size_t{0}).value_or(0);
        }
        if (trial.kernel.kind == Kind::cluster) {
            const CUlaunchConfig config{1, 1, 1, trial.block.x, 1, 1};
            outcome.largest_cluster = driver_.largest_cluster.ask<int>(function_, &config).value_or(0);
        }
    }

    Driver driver_;
    CUresult start_result_ = CUDA_SUCCESS;
    CUdeviceptr witness_ = 0;
    std::optional<ProbeKernel> loaded_;
    CUmodule module_ = nullptr;
    CUfunction function_ = nullptr;
    std::uint32_t token_ = 0;
};

template <class Message>
bool send_message(int socket, const Message& message) {
    return send(socket, &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

template <class Message>
bool receive_message(int socket, Message& message) {
    return recv(socket, &message, sizeof message, 0) == sizeof message;
}

}  // namespace

int serve_trials(int device) {
    TrialRunner launcher{start_driver(), device};
    for (Trial trial; receive_message(STDIN_FILENO, trial) && send_message(STDIN_FILENO, launcher.attempt(trial));) {
    }
    return 0;
}

void Worker::start() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw std::system_error{errno, std::generic_category(), "socketpair"};
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    std::array words{std::string{"launchcheck"}, std::string{worker_argument}, std::to_string(device_)};
    const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
    const int error = posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = Descriptor{ends[0]};
    if (error != 0) throw std::system_error{error, std::generic_category(), "cannot start the probes' process"};
}

void Worker::stop() {
    socket_ = Descriptor{};
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    pid_ = 0;
}

TrialResult Worker::attempt(const Trial& trial) {
    constexpr int timeout_ms = 120'000;  // The longest trial is planned for 20 s.
    if (pid_ == 0) start();
    TrialResult outcome;
    pollfd answer{socket_.get(), POLLIN};
    if (!send_message(answer.fd, trial) || poll(&answer, 1, timeout_ms) != 1 || !receive_message(answer.fd, outcome)) {
        outcome = {.died = true};
    }
    if (outcome.died || is_fatal({outcome.error})) stop();
    return outcome;
}

}  // namespace launchcheck
