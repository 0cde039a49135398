/* SPDX-License-Identifier: MIT */
#ifndef CALL_FILTER_H
#define CALL_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>

/*
 * Points to a seccomp program, which lasts until the end of the block. It returns @action for the
 * system call @number, and @otherwise for the rest.
 */
/* clang-format off */
#define CALL_FILTER(number, action, otherwise)						\
	(&(struct sock_fprog){ 4, (struct sock_filter[]){				\
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),	\
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),			\
		BPF_STMT(BPF_RET | BPF_K, action),					\
		BPF_STMT(BPF_RET | BPF_K, otherwise),					\
	} })
/* clang-format on */

#define KILLING_FILTER(number) CALL_FILTER(number, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW)
#define FAILING_FILTER(number, error) \
	CALL_FILTER(number, SECCOMP_RET_ERRNO | (error), SECCOMP_RET_ALLOW)

#endif
