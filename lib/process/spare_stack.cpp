#include "process/spare_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <utility>

#include "process/processor.h"

LAUNCHCHECK_ASSEMBLY("launchcheck_call_on_stack", LAUNCHCHECK_CALL_ON_STACK_BODY)
extern "C" [[gnu::visibility("hidden")]] void launchcheck_call_on_stack(const void* context, void (*work)(const void*),
                                                                        char* top);

namespace launchcheck {
namespace {

// Our deepest work is a dry run through 64 nested calls, or demangling the longest name. Either takes under 200 KiB.
constexpr std::size_t enough_bytes = 512 << 10;
constexpr std::size_t spare_bytes = 1 << 20;
constexpr std::size_t guard_bytes = 64 << 10;  // The largest page.

struct Stacks {
    bool is_asked = false;
    std::uintptr_t roomy_from = 0;  // The part of the thread's stack that has enough below it.
    std::uintptr_t roomy_to = 0;
    char* spare = nullptr;
    std::uintptr_t moved_at = 0;
};

constinit thread_local Stacks stacks;

void ask_for_bounds() {
    stacks.is_asked = true;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    stacks.roomy_from = reinterpret_cast<std::uintptr_t>(bottom) + enough_bytes;
    stacks.roomy_to = reinterpret_cast<std::uintptr_t>(bottom) + size;
}

// The stack is unmapped when its thread ends. Null if there is no memory.
char* new_spare_stack() {
    static const auto key = [] {
        pthread_key_t made{};
        pthread_key_create(&made, [](void* /*memory*/) { munmap(std::exchange(stacks.spare, nullptr), spare_bytes); });
        return made;
    }();
    void* const memory =
        mmap(nullptr, spare_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    mprotect(memory, guard_bytes, PROT_NONE);
    pthread_setspecific(key, memory);
    return static_cast<char*>(memory);
}

}  // namespace

// The size of a fiber's stack is not known, so it counts as small.
void run_with_enough_stack(const void* context, void (*work)(const void*)) noexcept {
    const auto depth = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    if (!stacks.is_asked) ask_for_bounds();
    if ((depth >= stacks.roomy_from && depth < stacks.roomy_to) || stacks.moved_at != 0) return work(context);
    if (!stacks.spare) stacks.spare = new_spare_stack();
    if (!stacks.spare) return work(context);
    stacks.moved_at = depth;
    launchcheck_call_on_stack(context, work, stacks.spare + spare_bytes);
    stacks.moved_at = 0;
}

std::uintptr_t depth_before_spare_stack() { return stacks.moved_at; }

}  // namespace launchcheck
