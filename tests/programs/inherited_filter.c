// SPDX-License-Identifier: MIT
/*
 * `inherited_filter WRITES` starts itself again under filters that each kill for
 * one call which memsc makes and this program does not, and says which were fatal.
 * Those with which a loader reads a library are left out.
 *
 * `inherited_filter exec CMD...` runs CMD under a filter that kills for mprotect(PROT_WRITE).
 * `inherited_filter harmless CMD...` runs it under one that kills only for acct().
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "call_filter.h"

/* clang-format off */
static const int calls[] = {
	SYS_clock_gettime, SYS_getpid, SYS_getsockopt, SYS_ioctl, SYS_madvise,
	SYS_msync, SYS_munmap, SYS_futex, SYS_prctl, SYS_prlimit64, SYS_readlinkat,
	SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_sched_getaffinity, SYS_sched_setaffinity,
	SYS_write, SYS_mmap, SYS_faccessat, SYS_shmat, SYS_shmctl,
#ifdef __x86_64__
	SYS_access, SYS_readlink,
#endif
};
/* clang-format on */

static void install(const struct sock_fprog *filter)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter))
		err(1, "seccomp");
}

static void kill_for_making_memory_writable(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_WRITE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install(&(struct sock_fprog){ sizeof(code) / sizeof(*code), code });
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
	if (!strcmp(argv[1], "exec") || !strcmp(argv[1], "harmless")) {
		if (!strcmp(argv[1], "exec"))
			kill_for_making_memory_writable();
		else
			install(KILLING_FILTER(SYS_acct));
		execvp(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	}
	if (argc > 2)
		return work(atoi(argv[1]));
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			install(KILLING_FILTER(calls[i]));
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
