#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "binary/image.h"
#include "model/coverage.h"
#include "model/facts.h"
#include "ptx/module.h"

namespace launchcheck {

// What can be known of the code that a kernel runs on a GPU.
struct KernelCode {
    std::optional<ptx::Program> program;
    std::optional<AxisUse> axis_use;
    Reason lack = Reason::no_ptx;                 // Why there is no program.
    std::optional<Frame> location;                // The kernel's own first line, never one that was inlined into it.
    std::shared_ptr<const ptx::Outline> outline;  // Of the program's module.
    Language launched_from = Language::cuda;
    std::string ptxas_options;
    SourceTimes source_times;

    // The code of Triton and Pallas shows what it is, whoever launches it.
    Writing writing() const {
        if (program && program->is_pallas) return {Language::pallas, axis_use};
        return {program && program->is_triton ? Language::triton : launched_from, axis_use};
    }
};

inline constexpr std::uint64_t largest_code_read = std::uint64_t{64} << 20;

// Answers for any of an image's kernels. Each piece of code is unpacked once, when it is first needed. Of machine code
// only the answers are kept. A damaged image throws InputError. The caller's lock must keep other threads out.
class ImageCode {
public:
    // The bytes must outlive the ImageCode.
    explicit ImageCode(Bytes image) : image_{image}, modules_{modules_of(image)} {}

    Bytes bytes() const { return image_; }
    const std::vector<Module>& modules() const { return modules_; }

    std::optional<Kernel> declared(const std::string& symbol, ComputeCapability device);
    std::optional<CodeTraits> traits(const std::string& symbol, ComputeCapability device);

    // Of an instruction in the kernel's machine code. That code is unpacked anew, so this is for findings only.
    std::optional<Frame> line_of(const std::string& symbol, std::uint64_t offset, ComputeCapability device) const;

    // Code that is damaged, unpacks to over `largest` bytes, or is newer than we know gives nothing. `layout` is as for
    // parse_kernel.
    KernelCode code(const std::string& symbol, ComputeCapability device, std::uint64_t largest = largest_code_read,
                    std::span<const Parameter> layout = {});

private:
    struct Piece {
        std::shared_ptr<const std::string> ptx;  // Its text, or for a cubin that of the PTX that it holds.
        std::shared_ptr<const ptx::Outline> outline;
        // The rest is a cubin's.
        std::unordered_map<std::string, Kernel> kernels;
        TraitsBySymbol traits;
        std::string ptxas_options;
        SourceTimes source_times;
    };

    Piece& unpacked(const Code& code);
    const ptx::Outline& outline_in(const Code& code);
    std::optional<CodeTraits> traits_in(const Code& code, const std::string& symbol);

    Bytes image_;
    std::vector<Module> modules_;
    std::map<const Code*, Piece> pieces_;
};

}  // namespace launchcheck
