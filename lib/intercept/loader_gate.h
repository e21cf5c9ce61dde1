// glibc's fork leaves the lock of dl_iterate_phdr as it is. Had one of our hooks held it on another thread, the child
// would hang at its next dlopen or exception. So the linker sends every such call in this library, the unwinder's and
// libbacktrace's too, through a gate that is closed while a thread forks.

#pragma once

namespace launchcheck {

void close_loader_gate();
void open_loader_gate();
void open_loader_gate_in_child();

}  // namespace launchcheck
