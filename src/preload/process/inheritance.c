// Launchers set LD_PRELOAD or LD_LIBRARY_PATH anew, or start from an empty environment, as tox does. Their
// children would run unchecked, so cuwhy's own entries are put back whenever a process starts a program.
#define _GNU_SOURCE
#include <alloca.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interpose.h"

// It holds a NAME=VALUE on each line, and is handed on like them.
#define INHERITED "CUWHY_INHERITED"

enum { kMostVariables = 16 };
static const char* ours[kMostVariables];
static size_t our_count;
static size_t our_bytes;

__attribute__((constructor)) static void read_inherited(void) {
  const char* value = getenv(INHERITED);
  if (value == NULL) return;
  // Twice: whole, and cut into lines.
  const size_t size = strlen(value) + 1;
  char* whole = malloc(sizeof INHERITED + 2 * size);
  if (whole == NULL) return;
  char* rest = stpcpy(stpcpy(whole, INHERITED "="), value) + 1;
  memcpy(rest, value, size);
  ours[our_count++] = whole;
  while (rest != NULL && our_count < kMostVariables) ours[our_count++] = strsep(&rest, "\n");
  our_bytes = size + kMostVariables;
}

static bool has_name(const char* variable, const char* name) {
  return strncmp(variable, name, strlen(name)) == 0;
}

// Our driver must be found first. Among preloaded libraries, a recorder or a sanitizer may have to be.
static bool lacks_our_entries(const char* theirs, const char* our) {
  if (has_name(our, "LD_PRELOAD=")) return strstr(theirs, strchr(our, '=') + 1) == NULL;
  return has_name(our, "LD_LIBRARY_PATH=") && !has_name(theirs, our);
}

static size_t count_of(char* const* variables) {
  size_t count = 0;
  while (variables != NULL && variables[count] != NULL) ++count;
  return count;
}

static size_t room_for(char* const* variables) {
  const size_t count = count_of(variables);
  size_t room = (count + our_count + 1) * sizeof(char*) + our_bytes;
  for (size_t i = 0; i < count; ++i) room += has_name(variables[i], "LD_") ? strlen(variables[i]) : 0;
  return room;
}

static char** restore(char* const* variables, void* room) {
  size_t count = count_of(variables);
  char** restored = room;
  char* text = (char*)(restored + count + our_count + 1);
  for (size_t i = 0; i < count; ++i) restored[i] = variables[i];
  for (size_t index = 0; index < our_count; ++index) {
    const char* our = ours[index];
    const size_t name_size = strcspn(our, "=") + 1;
    size_t at = 0;
    while (at < count && strncmp(restored[at], our, name_size) != 0) ++at;
    if (at == count) {
      restored[count++] = (char*)our;
    } else if (lacks_our_entries(restored[at], our)) {
      const char* their_value = restored[at] + name_size;
      restored[at] = text;
      // An empty entry would mean the current folder.
      text = stpcpy(stpcpy(stpcpy(text, our), *their_value != '\0' ? ":" : ""), their_value) + 1;
    }
  }
  restored[count] = NULL;
  return restored;
}

// On the caller's stack, because it may be the child of a vfork.
#define RESTORED(name, variables)           \
  void* room = alloca(room_for(variables)); \
  char** name = restore(variables, room)

DEFINE_NEXT(execve)
DEFINE_NEXT(execvpe)
DEFINE_NEXT(posix_spawn)
DEFINE_NEXT(posix_spawnp)

INTERPOSED int execve(const char* path, char* const* words, char* const* variables) {
  RESTORED(restored, variables);
  return next_execve()(path, words, restored);
}

INTERPOSED int execvpe(const char* file, char* const* words, char* const* variables) {
  RESTORED(restored, variables);
  return next_execvpe()(file, words, restored);
}

INTERPOSED int execv(const char* path, char* const* words) { return execve(path, words, environ); }

INTERPOSED int execvp(const char* file, char* const* words) { return execvpe(file, words, environ); }

INTERPOSED int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                           const posix_spawnattr_t* attributes, char* const* words, char* const* variables) {
  RESTORED(restored, variables);
  return next_posix_spawn()(child, path, actions, attributes, words, restored);
}

INTERPOSED int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, char* const* words, char* const* variables) {
  RESTORED(restored, variables);
  return next_posix_spawnp()(child, file, actions, attributes, words, restored);
}
