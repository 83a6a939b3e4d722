// How a process ended, as lines in its journal; src/report/journals.cpp reads them.
#pragma once

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

// These do nothing for a process that has no journal in the session's `folder`. They keep errno, and are safe
// in a signal handler and after vfork.

// What the process says itself.
void note_exit(const char* folder, pid_t process, int exit_status);
// What its parent was told, which also covers signals.
void note_reaped(const char* folder, pid_t process, int wait_status);
void note_told_to_stop(const char* folder, pid_t process, int signal);

#ifdef __cplusplus
}
#endif
