/* SPDX-License-Identifier: MIT */
/* Seccomp filters for the calling thread. */
#ifndef FILTERS_H
#define FILTERS_H

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "call_filter.h"
#include "usual_calls.h"
#include "way.h"

#define FETCH(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(test, value, skip) BPF_JUMP(BPF_JMP | BPF_##test | BPF_K, value, 0, skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static inline long install(struct sock_filter *code, size_t length, unsigned int flags)
{
	struct sock_fprog program = { length, code };

	return MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

static inline long filter_one(unsigned int nr, unsigned int action, unsigned int flags)
{
	return MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
			    CALL_FILTER(nr, action, SECCOMP_RET_ALLOW)));
}

/* Kills for every other call, and for another architecture's. */
static inline void allow_only(const int *calls, size_t count)
{
	struct sock_filter code[BPF_MAXINSNS] = {
		FETCH(arch),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, __AUDIT_ARCH_64BIT, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		FETCH(nr),
	};
	size_t length = 4;

	for (size_t i = 0; i < count; i++) {
		code[length++] = (struct sock_filter)UNLESS(JEQ, calls[i], 1);
		code[length++] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
	}
	code[length++] = (struct sock_filter)RETURN(SECCOMP_RET_KILL_PROCESS);
	install(code, length, 0);
}

/*
 * Stacks filters as systemd does for a service with RestrictAddressFamilies=AF_UNIX,
 * MemoryDenyWriteExecute, RestrictSUIDSGID, and a SystemCallFilter that is a part of
 * @system-service.
 */
static inline void confine_like_a_service(void)
{
	/* clang-format off */
	struct sock_filter families[] = {
		FETCH(nr), UNLESS(JEQ, SYS_socket, 2),
		FETCH(args[0]), UNLESS(JEQ, AF_UNIX, 1),
		RETURN(SECCOMP_RET_ALLOW), RETURN(SECCOMP_RET_ERRNO | EAFNOSUPPORT),
	};
	struct sock_filter writable_code[] = {
		FETCH(nr), UNLESS(JEQ, SYS_mmap, 4),
		FETCH(args[2]), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROT_WRITE | PROT_EXEC),
		UNLESS(JEQ, PROT_WRITE | PROT_EXEC, 1),
		RETURN(SECCOMP_RET_ERRNO | EPERM), RETURN(SECCOMP_RET_ALLOW),
	};
	struct sock_filter setuid_files[] = {
		FETCH(nr), UNLESS(JEQ, SYS_openat, 5),
		FETCH(args[2]), UNLESS(JSET, O_CREAT, 3),
		FETCH(args[3]), UNLESS(JSET, 06000, 1),
		RETURN(SECCOMP_RET_ERRNO | EPERM), RETURN(SECCOMP_RET_ALLOW),
	};
	/* clang-format on */

	install(families, ARRAY_SIZE(families), 0);
	install(writable_code, ARRAY_SIZE(writable_code), 0);
	install(setuid_files, ARRAY_SIZE(setuid_files), 0);
	allow_only(usual_calls, ARRAY_SIZE(usual_calls));
}

#endif
