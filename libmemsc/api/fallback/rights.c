// SPDX-License-Identifier: MIT
#include "rights.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "calls.h"

#define TEXT_SIZE 4096

#ifdef __x86_64__
static bool has_keys;

static void look_for_keys(void)
{
	unsigned int eax, ebx, ecx = 0, edx;

	__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
	has_keys = ecx & bit_OSPKE;
}

unsigned long memsc_memory_rights(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, look_for_keys);
	return has_keys ? memsc_key_rights() : 0;
}
#else
unsigned long memsc_memory_rights(void)
{
	return memsc_trap(__NR_prctl, PR_GET_TAGGED_ADDR_CTRL);
}
#endif

bool memsc_rights_show_in_proc(const struct memsc_entry *entry)
{
	switch (entry->nr) {
	/* Landlock may judge the address of a send. */
	case __NR_sendto:
		return !entry->args[4] && !(entry->flags & MEMSC_ENTRY_REF(4));
	case __NR_sendmsg:
	case __NR_sendmmsg:
		return false;
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_preadv:
	case __NR_pwritev:
	case __NR_lseek:
	case __NR_fstat:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_shutdown:
	case __NR_close:
	case __NR_getpid:
	case __NR_getppid:
		return true;
	default:
		return memsc_traits(entry->nr) & (MEMSC_T_IN | MEMSC_T_OUT);
	}
}

/* Reads a file in a thread's directory, into a string that is empty if that fails. */
static void read_proc(int tid, const char *name, char text[TEXT_SIZE])
{
	long fd, size;

	snprintf(text, TEXT_SIZE, "/proc/self/task/%d/%s", tid, name);
	fd = memsc_trap(__NR_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? 0 : memsc_trap(__NR_read, fd, text, TEXT_SIZE - 1);
	text[size < 0 ? 0 : size] = '\0';
	if (fd >= 0)
		memsc_trap(__NR_close, fd);
}

bool memsc_same_rights(int tid)
{
	/* A thread's filters only grow, so an equal count of them means the same filters. */
	static const char *const fields[] = { "\nUid:",	   "\nGid:",	"\nGroups:",
					      "\nCapPrm:", "\nCapEff:", "\nSeccomp_filters:" };
	int self = (int)memsc_trap(__NR_gettid);
	char ours[TEXT_SIZE], theirs[TEXT_SIZE];

	/* This is how a program sandboxes itself, and such a filter may kill for any open. */
	if (memsc_trap(__NR_prctl, PR_GET_SECCOMP) && memsc_trap(__NR_prctl, PR_GET_NO_NEW_PRIVS))
		return false;
	/* After unshare(), one number may name two files. Containers often refuse this call. */
	if (memsc_trap(__NR_kcmp, self, tid, KCMP_FILES) > 0)
		return false;
	read_proc(self, "status", ours);
	read_proc(tid, "status", theirs);
	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++) {
		const char *our = strstr(ours, fields[i]), *their = strstr(theirs, fields[i]);

		if (!our || !their || strncmp(our, their, strcspn(our + 1, "\n") + 2) != 0)
			return false;
	}
	/* The label of SELinux, AppArmor or Smack. Without those, both reads fail. */
	read_proc(self, "attr/current", ours);
	read_proc(tid, "attr/current", theirs);
	return strcmp(ours, theirs) == 0;
}
