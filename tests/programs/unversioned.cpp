// Linked without libc, so that its import of dlsym has no version, like those of NVIDIA's Python bindings.

#include <dlfcn.h>

extern "C" void* find_unversioned(void* library, const char* name) { return dlsym(library, name); }
