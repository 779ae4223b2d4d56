// Preloaded into a compiler or linker, and all that it starts, this logs each path that they open or look for.
//
// The log is the file that FREEZE_OPS_LOOKUPS names. Each entry ends with a NUL:
//
//   PID KIND MODE INODE CHANGE_TIME PATH
//
// KIND is r (opened to read), w (opened to write), t (tested), l (listed), x (the program of this process) or
// s (a shared library of it). The three numbers describe what was there at that moment, and are 0 if nothing was.
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char log_path[PATH_MAX];

// Puts in `folder` what a relative path starts from, with a slash.
static void find_folder(int descriptor, char* folder) {
  long length;
  if (descriptor == AT_FDCWD) {
    length = syscall(SYS_getcwd, folder, PATH_MAX) - 1;
  } else {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    length = syscall(SYS_readlinkat, AT_FDCWD, link, folder, PATH_MAX);
  }
  strcpy(folder + (length > 0 ? length : 0), "/");
}

// This makes system calls directly, since the C library's functions for them are the ones being replaced.
static void note(char kind, int descriptor, const char* path) {
  if (!log_path[0] || !path || !path[0]) return;
  const int callers_errno = errno;
  char folder[PATH_MAX + 2] = "";
  if (path[0] != '/') find_folder(descriptor, folder);
  struct stat found;
  if (syscall(SYS_newfstatat, descriptor, path, &found, 0) != 0) memset(&found, 0, sizeof found);

  char entry[2 * PATH_MAX + 128];
  const long long change_time = found.st_ctim.tv_sec * 1000000000LL + found.st_ctim.tv_nsec;
  const int length = snprintf(entry, sizeof entry, "%d %c %u %llu %lld %s%.*s", (int)getpid(), kind, found.st_mode,
                              (unsigned long long)found.st_ino, change_time, folder, PATH_MAX, path);
  // It is opened each time, since the program may close or reuse descriptors that it does not know.
  const int log = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (log >= 0) {
    // A log with a gap, as on a full disk, is worse than none.
    if (syscall(SYS_write, log, entry, length + 1) != length + 1) syscall(SYS_unlinkat, AT_FDCWD, log_path, 0);
    syscall(SYS_close, log);
  }
  errno = callers_errno;
}

static int note_library(struct dl_phdr_info* library, size_t size, void* unused) {
  if (strchr(library->dlpi_name, '/')) note('s', AT_FDCWD, library->dlpi_name);
  return 0;
}

// At the end too, by when plug-ins have been loaded.
__attribute__((destructor)) static void note_libraries(void) { dl_iterate_phdr(note_library, NULL); }

__attribute__((constructor)) static void start(void) {
  const char* path = getenv("FREEZE_OPS_LOOKUPS");
  if (path) snprintf(log_path, sizeof log_path, "%s", path);
  note('x', AT_FDCWD, (const char*)getauxval(AT_EXECFN));
  note_libraries();
}

// Each replacement has a C name of its own, so that it need not agree with the headers' declaration.
#define REPLACE(result, name, parameters) \
  result watched_##name parameters __asm__(#name); \
  result watched_##name parameters
#define REAL(name) ((__typeof__(&watched_##name))dlsym(RTLD_NEXT, #name))

#define WATCH(result, name, parameters, arguments, kind, descriptor) \
  REPLACE(result, name, parameters) { \
    note(kind, descriptor, path); \
    return REAL(name) arguments; \
  }

#define WATCH_OPEN(name, parameters, descriptor, ...) \
  REPLACE(int, name, parameters) { \
    va_list rest; \
    va_start(rest, flags); \
    const int mode = va_arg(rest, int); \
    va_end(rest); \
    note((flags & O_ACCMODE) == O_RDONLY ? 'r' : 'w', descriptor, path); \
    return REAL(name)(__VA_ARGS__, flags, mode); \
  }

#define WATCH_FILE_FUNCTIONS(suffix) \
  WATCH_OPEN(open##suffix, (const char* path, int flags, ...), AT_FDCWD, path) \
  WATCH_OPEN(openat##suffix, (int at, const char* path, int flags, ...), at, at, path) \
  WATCH_OPEN(__open##suffix##_2, (const char* path, int flags, ...), AT_FDCWD, path) \
  WATCH_OPEN(__openat##suffix##_2, (int at, const char* path, int flags, ...), at, at, path) \
  WATCH(void*, fopen##suffix, (const char* path, const char* how), (path, how), how[0] == 'r' ? 'r' : 'w', AT_FDCWD) \
  WATCH(int, stat##suffix, (const char* path, void* out), (path, out), 't', AT_FDCWD) \
  WATCH(int, lstat##suffix, (const char* path, void* out), (path, out), 't', AT_FDCWD) \
  WATCH(int, fstatat##suffix, (int at, const char* path, void* out, int how), (at, path, out, how), 't', at) \
  WATCH(int, __xstat##suffix, (int version, const char* path, void* out), (version, path, out), 't', AT_FDCWD) \
  WATCH(int, __lxstat##suffix, (int version, const char* path, void* out), (version, path, out), 't', AT_FDCWD)

WATCH_FILE_FUNCTIONS()
WATCH_FILE_FUNCTIONS(64)
WATCH(int, access, (const char* path, int mode), (path, mode), 't', AT_FDCWD)
WATCH(int, eaccess, (const char* path, int mode), (path, mode), 't', AT_FDCWD)
WATCH(int, faccessat, (int at, const char* path, int mode, int how), (at, path, mode, how), 't', at)
WATCH(int, statx, (int at, const char* path, int how, unsigned mask, void* out), (at, path, how, mask, out), 't', at)
WATCH(void*, opendir, (const char* path), (path), 'l', AT_FDCWD)
