// patched_streams IMAGE [ACTION STREAM NUMBER]...: work on one new buffer of 256 bytes. STREAM is 0 or 1.
//
//   load, store or add   launches that kernel of patched.cu, for the word at this offset
//   set                  sets this many bytes
//   wait                 has the stream wait for the stream with this number

#include <string>

#include "driver_setup.h"

int main(int argc, char** argv) {
    if (argc % 3 != 2) return 64;
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoad(&module, argv[1]));
    const std::array streams{new_stream(), new_stream()};
    auto buffer = allocate(256);
    for (int i = 2; i < argc; i += 3) {
        const std::string action = argv[i];
        auto* const stream = streams.at(std::atoi(argv[i + 1]));
        auto number = std::atoll(argv[i + 2]);
        if (action == "set") {
            require(cuMemsetD8Async(buffer, 0, number, stream));
        } else if (action == "wait") {
            CUevent event = nullptr;
            require(cuEventCreate(&event, 0));
            require(cuEventRecord(event, streams.at(number)));
            require(cuStreamWaitEvent(stream, event, 0));
        } else {
            std::array<void*, 2> arguments{&buffer, &number};
            auto* const kernel = function_of(module, ("patched_one_" + action).c_str());
            require(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr));
        }
    }
    require(cuCtxSynchronize());
}
