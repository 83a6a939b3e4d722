// A wrapper such as `| tee` or a job script hides how its processes ended. So each process notes its own
// exit, what `wait` tells it of its children, and whom it tells to stop.
#define _GNU_SOURCE
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ending.h"
#include "interpose.h"

// A recording on the virtual device has two.
enum { kSessions = 2 };
static char folders[kSessions][PATH_MAX];

static void tell_sessions(void (*note)(const char*, pid_t, int), pid_t process, int value) {
  for (int i = 0; i < kSessions; ++i) note(folders[i], process, value);
}

static void at_exit(int status, void* unused) {
  (void)unused;
  tell_sessions(note_exit, getpid(), status);
}

// Copied now, since the program may clear its environment.
__attribute__((constructor)) static void find_sessions(void) {
  const char* const names[kSessions] = {getenv("CUWHY_SESSION"), getenv("CUWHY_RECORDING")};
  for (int i = 0; i < kSessions; ++i) (void)snprintf(folders[i], PATH_MAX, "%s", names[i] ? names[i] : "");
  on_exit(at_exit, NULL);
}

INTERPOSED void _exit(int status) {
  at_exit(status, NULL);
  while (1) syscall(SYS_exit_group, status);
}

INTERPOSED void _Exit(int status) { _exit(status); }

DEFINE_NEXT(wait4)

INTERPOSED pid_t wait4(pid_t which, int* status, int options, struct rusage* usage) {
  int ours = 0;
  if (status == NULL) status = &ours;
  const pid_t child = next_wait4()(which, status, options, usage);
  if (child > 0) tell_sessions(note_reaped, child, *status);
  return child;
}

INTERPOSED pid_t wait3(int* status, int options, struct rusage* usage) {
  return wait4(-1, status, options, usage);
}

INTERPOSED pid_t waitpid(pid_t which, int* status, int options) {
  return wait4(which, status, options, NULL);
}

INTERPOSED pid_t wait(int* status) { return wait4(-1, status, 0, NULL); }

// A program that handles the signal exits as if it had finished. Noted first, since it may end at once.
INTERPOSED int kill(pid_t process, int signal) {
  const int stops = signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
  if (stops && process > 0) tell_sessions(note_told_to_stop, process, signal);
  return (int)syscall(SYS_kill, process, signal);
}
