#include <launchcheck/launchcheck.h>

#include <iostream>

int main() {
    // A kernel with 80 registers a thread, on a T4. Kernel::live and Kernel::in_binary find such facts by themselves.
    const auto kernel = launchcheck::Kernel::described("t4", 80);
    std::cout << "The largest block has " << kernel.largest_block() << " threads.\n";

    const auto verdict = kernel.check({/*grid=*/64, /*block=*/800});
    for (const auto& finding : verdict.findings) std::cout << finding.text;
    if (!verdict.ok()) std::cout << launchcheck::explain(verdict.cuda_error);
}
