#include "intercept/loader.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

#include "intercept/framework_door.h"
#include "intercept/routes.h"
#include "process/modules.h"
#include "process/processor.h"

namespace launchcheck {
namespace {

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
    const auto before = load_counts().unloads;
    const int result = real_dlclose()(handle);
    if (load_counts().unloads != before) forget_unloaded_targets();
    return result;
}

}  // namespace launchcheck
