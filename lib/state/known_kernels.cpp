#include "state/known_kernels.h"

namespace launchcheck {

void KnownKernels::remember(const void* handle, KnownKernel known) {
    known.kernel.symbol.clear();
    const std::scoped_lock lock{writing_};
    table_.set(handle, &*values_.insert(std::move(known)).first);
}

void KnownKernels::forget(const void* handle) {
    const std::scoped_lock lock{writing_};
    table_.erase(handle);
}

}  // namespace launchcheck
