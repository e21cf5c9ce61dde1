#pragma once

#include <string>
#include <string_view>

#include "model/text.h"

namespace launchcheck {

// For XML and HTML, within an element or between double quotes. `plain` is printable, but for line ends.
inline std::string as_xml(std::string_view plain) {
    return replaced(replaced(replaced(replaced(plain, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"), "\"", "&quot;");
}

}  // namespace launchcheck
