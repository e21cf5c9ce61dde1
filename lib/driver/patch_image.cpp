#include "driver/patch_image.h"

// The build names the file.
asm(".pushsection .rodata.launchcheck_patch, \"a\"\n.balign 16\n"
    ".hidden launchcheck_patch_begin, launchcheck_patch_end\n"
    "launchcheck_patch_begin: .incbin \"" PATCH_FILE
    "\"\n"
    "launchcheck_patch_end:\n.popsection");

extern "C" [[gnu::visibility("hidden")]] const char launchcheck_patch_begin[], launchcheck_patch_end[];

namespace launchcheck {

std::string_view patch_image() { return {launchcheck_patch_begin, launchcheck_patch_end}; }

}  // namespace launchcheck
