// Loops of good launches, and one that differs from them. Each overrun is too short to make a GPU fault.

#include <string>
#include <string_view>
#include <thread>

#include "driver_setup.h"
#include "scenario.h"

namespace {

// fill(p, n, step) writes p[i] = step for each thread i below n.
constexpr char source[] = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry fill(.param .u64 p, .param .u32 n, .param .u32 step) {
    .reg .b32 %r<7>;
    .reg .b64 %d<4>;
    .reg .pred %p;
    ld.param.u64 %d1, [p];
    ld.param.u32 %r1, [n];
    ld.param.u32 %r2, [step];
    mov.u32 %r3, %ctaid.x;
    mov.u32 %r4, %ntid.x;
    mov.u32 %r5, %tid.x;
    mad.lo.u32 %r6, %r3, %r4, %r5;
    setp.lt.u32 %p, %r6, %r1;
    mul.wide.u32 %d2, %r6, 4;
    add.u64 %d3, %d1, %d2;
    @%p st.global.u32 [%d3], %r2;
    ret;
})";

constexpr unsigned threads = 32;
constexpr std::size_t block_bytes = std::size_t{4} * threads;
constexpr unsigned unchecked = 1 << 28;
constexpr unsigned iterations = 20000;

CUfunction load_fill(const char* text = source) {
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, text));
    return function_of(module, "fill");
}

// With parts of its text replaced.
CUfunction load_changed(std::initializer_list<std::pair<std::string_view, std::string_view>> changes) {
    std::string text = source;
    for (const auto& [part, by] : changes) text.replace(text.find(part), part.size(), by);
    return load_fill(text.c_str());
}

// Its caller stays on the stack, even where this is the last that it does.
[[gnu::always_inline]] inline void fill(unsigned blocks, CUdeviceptr buffer, unsigned count = unchecked,
                                        unsigned step = 0) {
    static auto* const function = load_fill();
    std::array<void*, 3> arguments{&buffer, &count, &step};
    require(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, nullptr, arguments.data(), nullptr));
}

CUdeviceptr buffer_of(std::size_t bytes) {
    use_device();
    return allocate(bytes);
}

template <unsigned Iterations>
void larger_grid() {
    const auto buffer = buffer_of(4 * block_bytes);
    for (unsigned i = 0; i < Iterations; ++i) fill(4, buffer);
    fill(5, buffer);  // @larger_grid
}

void larger_count() {
    const auto buffer = buffer_of(4 * block_bytes - 8);
    for (unsigned i = 0; i < iterations; ++i) fill(4, buffer, 4 * threads - 2, i + (1U << 30));
    fill(4, buffer, 4 * threads - 1);  // @larger_count
}

void larger_grid_among_steps() {
    const auto buffer = buffer_of(4 * block_bytes);
    for (unsigned i = 0; i < iterations; ++i) fill(4, buffer, unchecked, i);
    fill(5, buffer, unchecked, iterations);  // @larger_grid_among_steps
}

void smaller_buffer() {
    for (unsigned i = 0; i < iterations; ++i) {
        const auto buffer = buffer_of(4 * block_bytes);
        fill(4, buffer);
        require(cuMemFree(buffer));
    }
    fill(4, buffer_of(4 * block_bytes - 4));  // @smaller_buffer
}

// The last batch has the same shape and arguments as all before it, but for its pointer.
template <unsigned Missing>
void batches() {
    const auto buffer = buffer_of(iterations * block_bytes - Missing);
    for (unsigned i = 0; i < iterations; ++i) fill(1, buffer + i * block_bytes);  // @ragged_batch
}

// Each piece of a host loop has a grid that the bounds check would let be larger.
void pieces() {
    constexpr unsigned count = 3000 * threads + 7;
    const auto buffer = buffer_of(std::size_t{4} * count);
    for (unsigned first = 0; first < count; first += threads) fill(1, buffer + std::size_t{4} * first, count - first);
}

void equal() {
    const auto one = buffer_of(4 * block_bytes);
    const auto other = buffer_of(4 * block_bytes);
    for (unsigned i = 0; i < iterations; ++i) fill(4, i % 2 == 0 ? one : other);
}

void steps() {
    const auto buffer = buffer_of(4 * block_bytes);
    for (unsigned i = 0; i < iterations; ++i) fill(4, buffer, unchecked, i);
}

template <bool EndsBadly>
void shapes() {
    const auto buffer = buffer_of(iterations * block_bytes);
    for (unsigned i = 1; i <= iterations; ++i) fill(i, buffer, threads * i);
    for (unsigned i = 0; EndsBadly && i < iterations; ++i) fill(iterations + 1, buffer);  // @after_many_shapes
}

[[gnu::always_inline]] inline void one_block(CUfunction function, void** arguments) {
    require(cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr));
}

// The short last chunk of a buffer, whose offset is an argument.
void last_offset() {
    static auto* const function =
        load_changed({{"mul.wide.u32 %d2, %r6, 4;", "add.u32 %r6, %r6, %r2; mul.wide.u32 %d2, %r6, 4;"}});
    auto buffer = buffer_of(iterations * block_bytes - 4);
    for (unsigned count = threads, first = 0; first < iterations * threads; first += threads) {
        std::array<void*, 3> arguments{&buffer, &count, &first};
        one_block(function, arguments.data());  // @last_offset
    }
}

// Only an argument behind a large struct changes.
void late_argument() {
    static auto* const function = load_changed(
        {{".param .u32 n,", ".param .align 8 .b8 unused[5000], .param .u32 n,"}, {".version 7.0", ".version 8.1"}});
    auto buffer = buffer_of(block_bytes - 4);
    std::array<char, 5000> unused{};
    for (unsigned i = 0, step = 0; i <= 100; ++i) {
        auto count = i < 100 ? threads - 1 : threads;
        std::array<void*, 4> arguments{&buffer, unused.data(), &count, &step};
        one_block(function, arguments.data());  // @late_argument
    }
}

// More shapes than the budget lasts for, each many times.
void cycle() {
    const auto buffer = buffer_of(2000 * block_bytes);
    for (unsigned i = 0; i < iterations; ++i) fill(1 + i % 2000, buffer, threads * (1 + i % 2000));
}

void killed_among_shapes() {
    shapes<false>();
    std::abort();
}

void two_lines() {
    fill(5, buffer_of(4 * block_bytes));
    fill(5, buffer_of(4 * block_bytes));
}

void other_thread() {
    const auto buffer = buffer_of(4 * block_bytes);
    fill(4, buffer);
    std::thread{[&] {
        use_device();
        for (unsigned i = 0; i < iterations; ++i) fill(4, buffer);
        fill(5, buffer);  // @other_thread
    }}.join();
}

void killed() {
    fill(4, buffer_of(4 * block_bytes));
    std::abort();
}

}  // namespace

int main(int argc, char** argv) {
    return run_scenario(argc, argv,
                        {{"larger_grid_after_8", larger_grid<8>},
                         {"larger_grid", larger_grid<iterations>},
                         {"larger_count", larger_count},
                         {"larger_grid_among_steps", larger_grid_among_steps},
                         {"smaller_buffer", smaller_buffer},
                         {"ragged_batch", batches<4>},
                         {"whole_batches", batches<0>},
                         {"pieces", pieces},
                         {"equal", equal},
                         {"steps", steps},
                         {"shapes", shapes<false>},
                         {"after_many_shapes", shapes<true>},
                         {"two_lines", two_lines},
                         {"other_thread", other_thread},
                         {"last_offset", last_offset},
                         {"late_argument", late_argument},
                         {"cycle", cycle},
                         {"killed_among_shapes", killed_among_shapes},
                         {"killed", killed}});
}
