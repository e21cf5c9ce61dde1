// Device code in any of its containers. Whatever is wrong with the bytes is thrown as an InputError.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/bytes.h"
#include "model/kernel.h"
#include "model/target.h"

namespace launchcheck {

// A cubin, a PTX module or code of another form, as it is stored.
struct Code {
    enum class Packing : std::uint8_t { plain, lz4, zstd };

    Target target;
    Bytes stored;
    Packing packing = Packing::plain;
    std::uint64_t unpacked_size = 0;
    std::optional<PtxVersion> ptx_version;
    std::string_view ptxas_options;  // A fatbin keeps those of -Xptxas with its PTX.
    bool may_hold_ptx = true;        // A cubin that was built with -lineinfo or -G does, and a fatbin names only those.

    // nvcc --concat packs several together. This is where its own bytes lie once they are unpacked.
    struct Part {
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
    };
    std::optional<Part> part;

    std::uint64_t size() const { return part ? part->size : packing == Packing::plain ? stored.size() : unpacked_size; }
};

// One compilation unit, built for one or more targets. The driver picks one of them.
using Module = std::vector<Code>;

bool starts_fatbin(Bytes bytes);
bool starts_archive(Bytes bytes);  // A static library.

// A piece of code's own bytes.
class Unpacked {
public:
    explicit Unpacked(const Code& code);
    Bytes bytes() const { return bytes_; }

private:
    void unpack(const Code& code);

    std::unique_ptr<char[]> buffer_;  // Never cleared, so that a false size takes no memory.
    Bytes bytes_;
};

// For a host file that is undamaged, and has no device code.
class NoCudaCode : public InputError {
public:
    using InputError::InputError;
};

// The modules of a cubin, PTX text, a fatbin, or a host program, shared or static library, or object.
std::vector<Module> modules_of(Bytes image);

// The cubin or the PTX that the driver would take for a device, or null.
const Code* code_for(const Module& module, ComputeCapability device);

std::vector<Kernel> kernels_of(const Code& code);

// The PTX that `running` is, or was compiled from, or else `running` itself if it may hold that PTX. PTX for another
// target may differ by __CUDA_ARCH__. Null if there is none within `largest` bytes.
const Code* source_of_ptx(const Module& module, const Code& running, std::uint64_t largest);

// The extent of an image that a program handed to the driver, which takes it with no size. This trusts its headers, so
// it is only for an image that the driver has recognised.
std::string_view accepted_image(const void* image);

}  // namespace launchcheck
