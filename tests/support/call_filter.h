/* SPDX-License-Identifier: MIT */
#ifndef CALL_FILTER_H
#define CALL_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>

/* Initialises an array with a seccomp program: @action for the call @number, else @otherwise. */
/* clang-format off */
#define CALL_FILTER_CODE(number, action, otherwise) {					\
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),	\
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),			\
		BPF_STMT(BPF_RET | BPF_K, action),					\
		BPF_STMT(BPF_RET | BPF_K, otherwise),					\
	}
/* clang-format on */

/* Points to that program, which lasts until the end of the block. Not for C++. */
#define CALL_FILTER(...) \
	(&(struct sock_fprog){ 4, (struct sock_filter[])CALL_FILTER_CODE(__VA_ARGS__) })

#define KILLING_FILTER(number) CALL_FILTER(number, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW)
#define FAILING_FILTER(number, error) \
	CALL_FILTER(number, SECCOMP_RET_ERRNO | (error), SECCOMP_RET_ALLOW)

#endif
