#pragma once

#include <sys/stat.h>

#include <memory>
#include <string>

#include "binary/mapped_file.h"
#include "process/modules.h"

namespace launchcheck {

// The file that a module was loaded from. A build may put another in its place at any time, and this then still has
// the old one.
class ModuleFile {
public:
    // Null if the file cannot be read, or if another has its place already.
    static std::shared_ptr<const ModuleFile> of(const LoadedModule& module);

    explicit ModuleFile(std::string path);

    Bytes bytes() const { return file_.bytes(); }
    std::time_t modified_at() const { return file_.modified_at(); }

    // Whether the file itself has been written to since. Reading its bytes could then raise SIGBUS.
    bool is_overwritten() const;

private:
    std::string path_;
    MappedFile file_{path_};
    struct stat status_ {};
};

}  // namespace launchcheck
