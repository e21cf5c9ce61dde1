// launchcheck's C++17 interface: check a launch before making it, find the largest block, explain an error code.
// Link with launchcheck::launchcheck, or -llaunchcheck_api. Bad input is thrown as a std::runtime_error. Any thread may
// call any function.

#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "launchcheck/entries.h"

struct CUfunc_st;

namespace launchcheck {
inline namespace v1 {

struct Size {
    constexpr Size(unsigned size_x = 1, unsigned size_y = 1, unsigned size_z = 1) : x{size_x}, y{size_y}, z{size_z} {}

    // From CUDA's dim3.
    template <class Dim3, class = decltype(Dim3::z)>
    constexpr Size(const Dim3& size) : x{size.x}, y{size.y}, z{size.z} {}

    unsigned x;
    unsigned y;
    unsigned z;
};

struct Launch {
    Size grid{};
    Size block{};
    std::size_t shared = 0;  // Dynamic shared memory, in bytes.
    std::optional<Size> cluster{};
    bool cooperative = false;
};

// A launch that passes every rule, after the opt-ins that it names. The finding's text says what it assumes.
struct Fix {
    Launch launch;
    std::optional<unsigned> max_dynamic_shared;
    bool non_portable_cluster = false;
};

struct Finding {
    std::string rule;
    bool is_error = true;  // Otherwise the launch is legal, but very probably wrong.
    std::string message;   // One line.
    std::string text;      // All that the command would print.
    std::optional<Fix> fix;
};

struct Verdict {
    int cuda_error = 0;                    // The CUresult that the driver would return.
    std::vector<Finding> findings;         // The root cause first.
    std::vector<std::string> blind_spots;  // The rules that lacked a fact.

    bool ok() const { return cuda_error == 0; }
};

// A kernel on a GPU. Copies are cheap.
class Kernel {
public:
    // On the GPU of the calling thread's context, with its limits as they stand at each check. With the runtime API,
    // cudaGetFuncBySymbol gives the handle.
    static Kernel live(CUfunc_st* function);

    // These two need no GPU. `device` is an architecture (sm_86), a product (t4), or a profile's or a listing's file.
    static Kernel in_binary(const std::string& device, const std::string& file, const std::string& name = "");
    static Kernel described(const std::string& device, unsigned registers, unsigned static_shared = 0);

    // The same kernel, had it made these opt-ins. Nothing is set on a live one.
    Kernel opted_in(unsigned max_dynamic_shared, bool non_portable_cluster = false) const;

    Verdict check(const Launch& launch) const;

    // The most threads that a block can have with so much dynamic shared memory, or 0 if none fits.
    unsigned largest_block(std::size_t shared = 0) const;

private:
    explicit Kernel(launchcheck_kernel* handle) : handle_{handle, launchcheck_free_kernel} {}

    std::shared_ptr<launchcheck_kernel> handle_;
};

// What a CUresult or a cudaError_t means, with its likely causes.
std::string explain(int code);

namespace detail {

struct Answers {
    std::vector<std::string> texts;
    std::vector<Finding> findings;
    std::exception_ptr failure;

    // No exception may pass through the library, which has a C++ runtime of its own.
    template <class Work>
    static void keep(void* self, Work work) {
        auto& answers = *static_cast<Answers*>(self);
        try {
            work(answers);
        } catch (...) {
            answers.failure = std::current_exception();
        }
    }

    static Finding finding_of(const launchcheck_finding& given) {
        Finding finding{given.rule, given.is_error != 0, given.message, given.text, std::nullopt};
        if (!given.fix) return finding;
        const auto size = [](const std::uint32_t* sides) { return Size{sides[0], sides[1], sides[2]}; };
        auto& fix = finding.fix.emplace();
        fix.launch = {size(given.fix->grid), size(given.fix->block), given.fix->shared, std::nullopt,
                      given.fix->cooperative != 0};
        if (given.fix->cluster[0] != 0) fix.launch.cluster = size(given.fix->cluster);
        if (given.fix_max_dynamic_shared != 0) fix.max_dynamic_shared = given.fix_max_dynamic_shared;
        fix.non_portable_cluster = given.fix_non_portable_cluster != 0;
        return finding;
    }

    template <class Entry, class... Arguments>
    auto call(Entry entry, Arguments... arguments) {
        const launchcheck_sink sink{
            this,
            [](void* self, const char* reason) { keep(self, [&](Answers&) { throw std::runtime_error{reason}; }); },
            [](void* self, const char* text) { keep(self, [&](Answers& to) { to.texts.emplace_back(text); }); },
            [](void* self, const launchcheck_finding* given) {
                keep(self, [&](Answers& to) { to.findings.push_back(finding_of(*given)); });
            }};
        const auto result = entry(arguments..., &sink);
        if (failure) std::rethrow_exception(failure);
        return result;
    }
};

}  // namespace detail

inline Kernel Kernel::live(CUfunc_st* function) {
    return Kernel{detail::Answers{}.call(launchcheck_live_kernel, function)};
}

inline Kernel Kernel::in_binary(const std::string& device, const std::string& file, const std::string& name) {
    return Kernel{detail::Answers{}.call(launchcheck_binary_kernel, device.c_str(), file.c_str(), name.c_str())};
}

inline Kernel Kernel::described(const std::string& device, unsigned registers, unsigned static_shared) {
    return Kernel{detail::Answers{}.call(launchcheck_described_kernel, device.c_str(), registers, static_shared)};
}

inline Kernel Kernel::opted_in(unsigned max_dynamic_shared, bool non_portable_cluster) const {
    return Kernel{detail::Answers{}.call(launchcheck_opted_in_kernel, handle_.get(), max_dynamic_shared,
                                         non_portable_cluster ? 1U : 0U)};
}

inline Verdict Kernel::check(const Launch& launch) const {
    const auto cluster = launch.cluster.value_or(Size{0, 0, 0});
    const launchcheck_launch plain{{launch.grid.x, launch.grid.y, launch.grid.z},
                                   {launch.block.x, launch.block.y, launch.block.z},
                                   {cluster.x, cluster.y, cluster.z},
                                   launch.cooperative ? 1U : 0U,
                                   launch.shared};
    detail::Answers answers;
    const int code = answers.call(launchcheck_check, handle_.get(), &plain);
    return {code, std::move(answers.findings), std::move(answers.texts)};
}

inline unsigned Kernel::largest_block(std::size_t shared) const {
    return detail::Answers{}.call(launchcheck_largest_block, handle_.get(), shared);
}

inline std::string explain(int code) {
    detail::Answers answers;
    answers.call(launchcheck_explain, code);
    return answers.texts.at(0);
}

}  // namespace v1
}  // namespace launchcheck
