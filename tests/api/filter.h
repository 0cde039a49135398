/* SPDX-License-Identifier: MIT */
/* Seccomp filters and Landlock, for the calling thread. */
#ifndef FILTER_H
#define FILTER_H

#include <linux/landlock.h>
#include <sys/prctl.h>

#include "call_filter.h"
#include "support.h"

static inline void filter_call(unsigned int nr, unsigned int action, unsigned int otherwise)
{
	struct sock_filter code[] = CALL_FILTER_CODE(nr, action, otherwise);
	struct sock_fprog program = { 4, code };

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* Lets every call through, but only as a trap: the module forwards on a plain allow alone. */
static inline void bounce_everything(void)
{
	int fd = MUST(open("/proc/sys/kernel/seccomp/actions_logged", O_WRONLY));

	put(fd, "kill_process kill_thread");
	close(fd);
	filter_call(SYS_ioctl, SECCOMP_RET_LOG, SECCOMP_RET_LOG);
}

static inline void enter_landlock(void)
{
	const __u64 handled = LANDLOCK_ACCESS_FS_READ_FILE;

	MUST(syscall(SYS_landlock_restrict_self,
		     MUST(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0)), 0));
}

#endif
