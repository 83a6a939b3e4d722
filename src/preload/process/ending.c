#define _GNU_SOURCE
#include "ending.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

// Plain system calls, since glibc's wrappers would act on a pending cancellation.
static void append(const char* folder, pid_t process, const char* key, int value) {
  if (*folder == '\0') return;
  const int kept_errno = errno;
  struct utsname system;
  uname(&system);
  char text[PATH_MAX];
  (void)snprintf(text, sizeof text, "%s/journals/%s-%d.jsonl", folder, system.nodename, process);
  const long file = syscall(SYS_openat, AT_FDCWD, text, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file >= 0) {
    syscall(SYS_write, file, text, snprintf(text, sizeof text, "{\"%s\": %d}\n", key, value));
    syscall(SYS_close, file);
  }
  errno = kept_errno;
}

void note_exit(const char* folder, pid_t process, int exit_status) {
  append(folder, process, "exit", exit_status & 0xff);
}

void note_reaped(const char* folder, pid_t process, int wait_status) {
  if (WIFEXITED(wait_status) || WIFSIGNALED(wait_status)) append(folder, process, "reaped", wait_status);
}

void note_told_to_stop(const char* folder, pid_t process, int signal) {
  append(folder, process, "told_to_stop", signal);
}
