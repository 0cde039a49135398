// SPDX-License-Identifier: MIT
/*
 * `inherited_filter WRITES` starts itself again under filters that each kill for
 * one call which memsc makes and this program does not, and says which were fatal.
 * Those with which a loader reads a library are left out.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* clang-format off */
static const int calls[] = {
	SYS_clock_gettime, SYS_getpid, SYS_getsockopt, SYS_ioctl, SYS_madvise,
	SYS_msync, SYS_munmap, SYS_nanosleep, SYS_prctl, SYS_prlimit64, SYS_readlinkat,
	SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_sched_getaffinity, SYS_sched_setaffinity,
	SYS_sched_yield, SYS_write, SYS_mmap, SYS_faccessat, SYS_shmat, SYS_shmctl,
#ifdef __x86_64__
	SYS_access, SYS_readlink,
#endif
};
/* clang-format on */

static void kill_for(int nr)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
}

static int work(int writes)
{
	int fd = open("/dev/null", O_WRONLY);

	for (int i = 0; i < writes; i++)
		if (writev(fd, &(struct iovec){ "x", 1 }, 1) != 1)
			return 1;
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 2)
		return work(atoi(argv[1]));
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			kill_for(calls[i]);
			execl(argv[0], argv[0], argv[1], "work", NULL);
			_exit(1);
		}
		if (waitpid(child, &status, 0) != child)
			err(1, "waitpid");
		printf("%d: %s\n", calls[i], status ? "fatal" : "survived");
		fflush(stdout);
	}
	return 0;
}
