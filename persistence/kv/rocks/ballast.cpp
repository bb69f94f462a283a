#include "persistence/kv/rocks/ballast.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "messages/base/file.hpp"

namespace weir::rocks {

void Ballast::take_if_worthwhile(uint64_t stored_bytes, uint64_t free_bytes) const {
  if (stored_bytes < 8 * bytes || free_bytes < 4 * bytes) return;
  const auto file = File::open(path_, O_WRONLY | O_CREAT);
  if (file && file->size() != bytes && ::fallocate(file->descriptor(), 0, 0, bytes) != 0) release();
}

void Ballast::release() const { ::unlink(path_.c_str()); }

}  // namespace weir::rocks
