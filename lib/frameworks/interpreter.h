// Calls into the program's own Python, which this library is not linked to.

#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "process/modules.h"

namespace launchcheck {

// The start of any Python object, and of a type, in a build with a GIL.
struct PythonType;
struct PythonObject {
    std::ptrdiff_t references;
    PythonType* type;
};

struct PythonType : PythonObject {
    std::ptrdiff_t items;
    const char* name;
    std::ptrdiff_t basic_size;
    std::ptrdiff_t item_size;
    void (*deallocate)(PythonObject*);
    std::array<void*, 9> other_slots;
    PythonObject* (*call)(PythonObject* self, PythonObject* arguments, PythonObject* keywords);
};

// Unless it says otherwise, each function needs the GIL.
struct Interpreter {
    // Null if the process has none that we know.
    static const Interpreter* find();

    // Calls a function of scripts/launch.py with up to three objects, of which null is None, and returns the bytes that
    // it gives. This takes the GIL. So the thread must hold it already, or have let go of it just for the call that it
    // is in, and it must hold no lock of ours.
    std::optional<std::string> ask(const char* function, const std::array<PythonObject*, 3>& arguments = {}) const;

    LoadedModule module;

    // These two need no GIL, for a tuple that is sure to stay.
    std::ptrdiff_t (*tuple_size)(const PythonObject*) =
        module.function<std::ptrdiff_t(const PythonObject*)>("PyTuple_Size");
    PythonObject* (*tuple_item)(const PythonObject*, std::ptrdiff_t) =
        module.function<PythonObject*(const PythonObject*, std::ptrdiff_t)>("PyTuple_GetItem");
    std::size_t (*as_size)(PythonObject*) = module.function<std::size_t(PythonObject*)>("PyLong_AsSize_t");
};

}  // namespace launchcheck
