#include "driver/driver.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "driver/queries.h"

namespace launchcheck {

std::optional<Driver> Driver::loaded() {
    const auto module = module_named("libcuda.so");
    return module ? std::optional{Driver{*module}} : std::nullopt;
}

bool Driver::is_installed() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

std::optional<MappedMemory> map_for_gpu(const Driver& driver, std::size_t size) {
    MappedMemory memory{mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0, size};
    if (memory.host == MAP_FAILED) return std::nullopt;
    const RelaxedCapture relaxed{driver};
    if (driver.register_host(memory.host, size, CU_MEMHOSTREGISTER_DEVICEMAP) == CUDA_SUCCESS &&
        driver.device_address(&memory.device, memory.host, 0) == CUDA_SUCCESS)
        return memory;
    munmap(memory.host, size);
    return std::nullopt;
}

void unmap(const Driver& driver, const MappedMemory& memory, bool context_is_gone) {
    if (context_is_gone || driver.unregister_host(memory.host) == CUDA_SUCCESS) munmap(memory.host, memory.size);
}

}  // namespace launchcheck
