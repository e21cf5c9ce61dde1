#include "model/witness.h"

#include "model/text.h"

namespace launchcheck {

std::string to_text(const ThreadId& id) {
    return format("thread {} of block {}", to_text(id.thread), to_text(id.block));
}

}  // namespace launchcheck
