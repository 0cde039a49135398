// SPDX-License-Identifier: MIT
/* Changes what workers are compared with, while they run. A change may be refused. */
#include <linux/filter.h>
#include <linux/ioprio.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz.h"

/* Refuses lseek, by one of its arguments. */
static void add_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_lseek, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4 * below(sizeof(struct seccomp_data) / 4)),
		BPF_STMT(BPF_ALU | BPF_K | ONE_OF(BPF_ADD, BPF_AND, BPF_XOR, BPF_RSH), below(32)),
		BPF_JUMP(BPF_JMP | BPF_K | ONE_OF(BPF_JEQ, BPF_JGT, BPF_JSET), below(8), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, ONE_OF(0, SECCOMP_FILTER_FLAG_TSYNC),
		&(struct sock_fprog){ COUNT_OF(code), code });
}

void context_change(void)
{
	unsigned long mask = 1 + below(15), node = 1;

	switch (below(20)) {
	case 0 ... 3:
		/* Of this thread alone, unlike the C library's. */
		syscall(SYS_setresuid, -1, ONE_OF(FIRST_USER, SECOND_USER), -1);
		break;
	case 4 ... 7:
		syscall(SYS_sched_setaffinity, 0, sizeof(mask), &mask);
		break;
	case 8 ... 9:
		personality(ONE_OF(0, ADDR_NO_RANDOMIZE));
		break;
	case 10:
		setpriority(PRIO_PROCESS, 0, below(3));
		break;
	case 11 ... 12:
		unshare(ONE_OF(CLONE_FS, CLONE_FILES));
		break;
	case 13:
		syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
			IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, below(8)));
		break;
	case 14:
		syscall(SYS_set_mempolicy, MPOL_PREFERRED, &node, 8);
		break;
	case 15:
		sched_setscheduler(0, ONE_OF(SCHED_OTHER, SCHED_BATCH), &(struct sched_param){ 0 });
		break;
	case 16:
		syscall(SYS_pkey_free, syscall(SYS_pkey_alloc, 0, 0));
		break;
	default:
		add_filter();
	}
}
