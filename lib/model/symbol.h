#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace launchcheck {

// A name that is not mangled comes back as it is.
std::string demangled(const std::string& symbol);

// "ns::scale" for "void ns::scale<float>(float*)".
std::string qualified_name(std::string_view demangled_name);

// "scale" for the same.
std::string base_name(std::string_view demangled_name);

// "float*" for the same. Empty for a name with no signature.
std::vector<std::string> parameter_types(std::string_view demangled_name);

// Replaces template arguments, the deepest first, and then parameters with "...", until the name has at most `width`
// characters or none are left.
std::string shortened(std::string_view demangled_name, std::size_t width);

}  // namespace launchcheck
