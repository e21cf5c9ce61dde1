#include "intercept/loader.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "intercept/bindings.h"
#include "intercept/framework_hooks.h"
#include "intercept/this_process.h"
#include "process/modules.h"
#include "process/processor.h"

extern "C" decltype(dl_iterate_phdr) __real_dl_iterate_phdr;
extern "C" decltype(dl_iterate_phdr) __wrap_dl_iterate_phdr;

namespace launchcheck {
namespace {

constinit std::atomic<int> threads_in_loader;
constinit std::atomic<int> threads_forking;
constinit std::atomic<unsigned> forks_ended;

// The thread that is waited for may itself need a lock of the waiter's, so no wait is for good. A fork that ends shows
// that nothing is stuck, and many in a row must not use up the patience of a thread that waits for them.
template <class Done>
void wait_briefly(Done is_done) {
    if (is_done()) return;
    for (auto ended = forks_ended.load() - 1; ended != forks_ended;) {
        ended = forks_ended;
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{2};
        while (std::chrono::steady_clock::now() < deadline) {
            if (is_done()) return;
            std::this_thread::sleep_for(std::chrono::microseconds{50});
        }
    }
}

// A thread that is inside already, or is the one that forks, is never held up.
constinit thread_local int gate_depth = 0;

bool try_to_enter() {
    ++threads_in_loader;
    if (threads_forking == 0) return true;
    --threads_in_loader;
    return false;
}

int visit_copy(int (*visit)(dl_phdr_info*, std::size_t, void*), void* data) noexcept {
    using Modules = std::vector<std::pair<std::string, std::uintptr_t>>;
    Modules modules;
    const auto add = [](dl_phdr_info* info, std::size_t /*size*/, void* list) {
        try {
            static_cast<Modules*>(list)->emplace_back(info->dlpi_name ? info->dlpi_name : "", info->dlpi_addr);
            return 0;
        } catch (const std::bad_alloc&) {
            return 1;
        }
    };
    __wrap_dl_iterate_phdr(add, &modules);
    for (const auto& [name, base] : modules) {
        dl_phdr_info info{.dlpi_addr = base, .dlpi_name = name.c_str()};
        if (const int result = visit(&info, sizeof info, data)) return result;
    }
    return 0;
}

// Sanitizers and allocators call dlsym while they start up, so the way to the real one must not allocate, or call
// anything that they intercept.
template <class Function>
Function* real(std::atomic<void*>& known, const char* name) {
    auto* function = known.load(std::memory_order_relaxed);
    if (!function) known.store(function = dlvsym(RTLD_NEXT, name, LAUNCHCHECK_FIRST_GLIBC), std::memory_order_relaxed);
    return reinterpret_cast<Function*>(function);
}

constinit std::atomic<void*> known_dlsym;
constinit std::atomic<void*> known_dlclose;

auto* real_dlsym() { return real<void*(void*, const char*)>(known_dlsym, "dlsym"); }
auto* real_dlclose() { return real<int(void*)>(known_dlclose, "dlclose"); }

// An import with a version also binds to a definition with none, such as a wrapper's. dlvsym would pass that over.
void* look_up(void* handle, const std::string& symbol, const std::string& version) {
    auto* found = real_dlsym()(handle, symbol.c_str());
    if (!version.empty()) {
        const auto module = module_at(found);
        if (!module || module->symbol(symbol, version) != found)
            found = dlvsym(handle, symbol.c_str(), version.c_str());
    }
    if (!found) dlerror();  // The error is ours, not the program's.
    return found;
}

// A library that was opened with RTLD_LOCAL also sees its own dependencies.
void* look_up_near(const void* caller, const std::string& symbol, const std::string& version) {
    const auto module = module_at(caller);
    if (!module || module->is_program()) return nullptr;
    void* const handle = dlopen(module->path().c_str(), RTLD_LAZY | RTLD_NOLOAD);
    auto* const found = handle ? look_up(handle, symbol, version) : nullptr;
    if (handle) real_dlclose()(handle);
    dlerror();
    return found;
}

bool begins(const char* name, const char* prefix) {
    for (; *prefix; ++prefix) {
        if (*name++ != *prefix) return false;
    }
    return true;
}

bool may_be_hooked(const char* name) {
    return name && (begins(name, "cu") || begins(name, "__cu") || begins(name, "nvrtc")) && is_hooked_symbol(name);
}

// What dlsym would find for the caller, or null where only the real one can tell.
void* find_for(const void* caller, void* handle, const char* name) {
    if (handle == RTLD_NEXT) {
        // We come right after the program, so our next is its next. A library's is a wrapper's way onwards.
        const auto module = module_at(caller);
        return module && module->is_program() ? look_up(handle, name, {}) : nullptr;
    }
    auto* const found = look_up(handle, name, {});
    return found || handle != RTLD_DEFAULT ? found : look_up_near(caller, name, {});
}

}  // namespace

void close_loader_gate() {
    ++threads_forking;
    if (gate_depth++ == 0) wait_briefly([] { return threads_in_loader == 0; });
}

void open_loader_gate() {
    --gate_depth;
    --threads_forking;
    ++forks_ended;
}

void open_loader_gate_in_child() {
    --gate_depth;
    threads_forking = 0;
    threads_in_loader = 0;
}

extern "C" int __wrap_dl_iterate_phdr(int (*visit)(dl_phdr_info*, std::size_t, void*), void* data) {
    if (std::exchange(lists_copy_of_modules, false)) return visit_copy(visit, data);
    bool has_entered = false;
    if (gate_depth++ == 0) wait_briefly([&] { return has_entered = has_entered || try_to_enter(); });
    const int result = __real_dl_iterate_phdr(visit, data);
    if (has_entered) --threads_in_loader;
    --gate_depth;
    return result;
}

void* next_definition(const char* symbol) { return real_dlsym()(RTLD_NEXT, symbol); }

void* loaders_choice(const std::string& symbol, const std::string& version, const void* caller) {
    auto* const global = look_up(RTLD_NEXT, symbol, version);
    return global ? global : look_up_near(caller, symbol, version);
}

DlsymRoute launchcheck_route_dlsym(void* handle, const char* name, const void* caller) noexcept {
    DlsymRoute route{nullptr, reinterpret_cast<void*>(real_dlsym())};
    const bool is_init = name && handle != RTLD_NEXT && begins(name, "PyInit_");
    if (!is_init && !may_be_hooked(name)) return route;
    const int saved_errno = errno;
    try {
        auto* const found = find_for(caller, handle, name);
        if (found && is_init) extension_starting(found);
        if (found && !is_init) route = {hooked_symbol(name, found), nullptr};
    } catch (...) {  // The real dlsym answers instead.
    }
    errno = saved_errno;
    return route;
}

int launchcheck_dlclose(void* handle) {
    // A finding on a logged call needs the lines of its library.
    if (the_analyser.load()) catch_up();
    const auto before = load_counts().unloads;
    const int result = real_dlclose()(handle);
    if (load_counts().unloads != before) forget_unloaded_targets();
    return result;
}

}  // namespace launchcheck
