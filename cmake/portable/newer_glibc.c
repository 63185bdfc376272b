// What Debian's static libraries call, and glibc 2.28 lacks.

// The names are glibc's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define _GNU_SOURCE

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Only a hint that locks may be skipped.
char __libc_single_threaded = 0;

pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

uint32_t arc4random(void) {
  uint32_t number = 0;
  if (getrandom(&number, sizeof number, 0) != sizeof number) abort();
  return number;
}

int pthread_cond_clockwait(pthread_cond_t* cond, pthread_mutex_t* mutex, clockid_t clock_id,
                           const struct timespec* abstime) {
  typedef int (*Wait)(pthread_cond_t*, pthread_mutex_t*, clockid_t, const struct timespec*);
  const Wait real = (Wait)dlsym(RTLD_NEXT, "pthread_cond_clockwait");
  if (real != NULL) return real(cond, mutex, clock_id, abstime);

  // The same span from now, on the only clock that an old glibc waits by.
  const long second = 1000000000;
  struct timespec now;
  struct timespec end;
  clock_gettime(clock_id, &now);
  clock_gettime(CLOCK_REALTIME, &end);
  const long nanoseconds = end.tv_nsec + abstime->tv_nsec - now.tv_nsec + second;
  end.tv_sec += abstime->tv_sec - now.tv_sec - 1 + nanoseconds / second;
  end.tv_nsec = nanoseconds % second;
  return pthread_cond_timedwait(cond, mutex, &end);
}

// LLVM asks for this only to print it.
struct HeapCounts {
  size_t counts[10];
};

struct HeapCounts mallinfo2(void) { return (struct HeapCounts){{0}}; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
