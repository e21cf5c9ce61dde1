#include "binary/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace launchcheck {

MappedFile::MappedFile(const std::string& path) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) throw InputError{std::strerror(errno)};
    struct stat status {};
    const bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    size_ = regular ? status.st_size : 0;
    modified_at_ = status.st_mtime;
    if (size_ > 0) data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    const int reason = errno;
    close(file);
    if (!regular) throw InputError{"not a regular file"};
    if (data_ == MAP_FAILED) throw InputError{std::strerror(reason)};
}

void MappedFile::release(Bytes part) const {
    const auto offset = part.view().data() - static_cast<const char*>(data_);
    const auto into_page = offset % getpagesize();
    madvise(static_cast<char*>(data_) + (offset - into_page), part.size() + into_page, MADV_DONTNEED);
}

MappedFile::~MappedFile() {
    if (data_) munmap(data_, size_);
}

}  // namespace launchcheck
