/* Preloaded into one process, puts its wall clock an hour ahead. Lab nodes share this machine's real one. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
	int result = syscall(SYS_clock_gettime, clock, now);
	if (result == 0 && clock == CLOCK_REALTIME)
		now->tv_sec += 3600;
	return result;
}
