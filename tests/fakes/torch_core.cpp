// Of PyTorch's libc10 and libtorch_cpu: the profiler's hook, the autograd engine, and tensors.

#include "torch_core.h"

#include <cstdint>
#include <thread>

namespace {

thread_local int graph_task = -1;

}  // namespace

namespace c10 {

void reportMemoryUsageToProfiler(void* /*block*/, std::int64_t /*change*/, std::size_t /*allocated*/,
                                 std::size_t /*reserved*/, Device /*device*/) {}

struct TensorImpl {
    virtual ~TensorImpl();

    std::int64_t* facts = nullptr;  // Its address, type and dimensions, and then its sizes and strides.
};

TensorImpl::~TensorImpl() = default;

}  // namespace c10

namespace torch::autograd {

int get_current_graph_task_id() { return graph_task; }

}  // namespace torch::autograd

Gradients execute_on_worker(void (*work)()) {
    std::thread{[&] {
        graph_task = 0;
        work();
    }}.join();
    return {{1, 2, 3}};
}

bool load_tensor(Handle* /*caster*/, void* /*object*/, bool /*converts*/) { return true; }
Handle zeros_like(void* made) { return {made}; }

extern "C" {

c10::TensorImpl* fake_tensor(std::int64_t* facts) {
    auto* const tensor = new c10::TensorImpl;
    tensor->facts = facts;
    return tensor;
}

#define GETTER(name, Answer, value)                                                                          \
    int aoti_torch_get_##name(c10::TensorImpl* const* tensor, void* answer) {                                \
        [[maybe_unused]] auto* const facts = (*tensor)->facts;                                               \
        *static_cast<Answer*>(answer) = static_cast<Answer>(value); /* NOLINT(bugprone-macro-parentheses) */ \
        return 0;                                                                                            \
    }
GETTER(device_type, int, 1)
GETTER(data_ptr, std::int64_t, facts[0])
GETTER(dtype, int, facts[1])
GETTER(dim, std::int64_t, facts[2])
GETTER(sizes, std::int64_t*, facts + 3)
GETTER(strides, std::int64_t*, facts + 3 + facts[2])

}  // extern "C"
