// Under `cuwhy scan`, a checkpoint is gigabytes of zeros. Those become holes in its file, and take no disk.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "interpose.h"

DEFINE_NEXT(write)
DEFINE_NEXT(writev)

enum { kLeastHole = 1 << 16 };

static bool is_long_and_zero(const char* bytes, size_t size) {
  return size >= kLeastHole && bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool leave_hole(int file, size_t size) {
  struct stat status;
  const off_t start = lseek(file, 0, SEEK_CUR);
  if (start < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || start < status.st_size)
    return false;
  return (fcntl(file, F_GETFL) & O_APPEND) == 0 && ftruncate(file, start + (off_t)size) == 0 &&
         lseek(file, (off_t)size, SEEK_CUR) >= 0;
}

INTERPOSED ssize_t write(int file, const void* bytes, size_t size) {
  return is_long_and_zero(bytes, size) && leave_hole(file, size) ? (ssize_t)size
                                                                 : next_write()(file, bytes, size);
}

// A C++ stream writes what it had buffered and a large block together.
INTERPOSED ssize_t writev(int file, const struct iovec* pieces, int count) {
  if (count != 2 || !is_long_and_zero(pieces[1].iov_base, pieces[1].iov_len))
    return next_writev()(file, pieces, count);
  const ssize_t first = next_write()(file, pieces[0].iov_base, pieces[0].iov_len);
  if (first != (ssize_t)pieces[0].iov_len) return first;
  const ssize_t second = write(file, pieces[1].iov_base, pieces[1].iov_len);
  return second < 0 && first == 0 ? second : first + (second < 0 ? 0 : second);
}
