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

// At most `width` characters, which is 10 or more. It gives up what tells kernels apart least: the return type and the
// scopes of types first, then the parameters, its own scope, and its last template arguments. The last resort is the
// middle.
std::string shortened(std::string_view demangled_name, std::size_t width);

}  // namespace launchcheck
