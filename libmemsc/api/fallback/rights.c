// SPDX-License-Identifier: MIT
#include "rights.h"

#include <linux/kcmp.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "calls.h"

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

bool memsc_needs_only_visible_rights(const struct memsc_entry *entry)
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

static bool is_filtered(void)
{
	return memsc_trap(__NR_prctl, PR_GET_SECCOMP);
}

/* A thread that has this flag can add a filter unnoticed, and that may kill for any other call. */
static bool has_no_new_privs(void)
{
	return memsc_trap(__NR_prctl, PR_GET_NO_NEW_PRIVS);
}

static bool can_switch(const struct memsc_ids *ids)
{
	return (ids->capabilities[0].permitted & (1U << CAP_SETUID | 1U << CAP_SETGID)) ||
	       ids->users[0] != ids->users[1] || ids->users[0] != ids->users[2] ||
	       ids->groups[0] != ids->groups[1] || ids->groups[0] != ids->groups[2];
}

static bool read_ids(struct memsc_ids *ids)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	*ids = (struct memsc_ids){ 0 };
	if (memsc_trap(__NR_capget, &header, ids->capabilities) ||
	    memsc_trap(__NR_getresuid, &ids->users[0], &ids->users[1], &ids->users[2]) ||
	    memsc_trap(__NR_getresgid, &ids->groups[0], &ids->groups[1], &ids->groups[2]))
		return false;
	/* The filters of a service that cannot switch may kill for these. -1 changes nothing. */
	if (!can_switch(ids))
		return true;
	ids->users[3] = memsc_trap(__NR_setfsuid, -1);
	ids->groups[3] = memsc_trap(__NR_setfsgid, -1);
	ids->nr_other_groups = (int)memsc_trap(
		__NR_getgroups, sizeof(ids->other_groups) / sizeof(__u32), ids->other_groups);
	return ids->nr_other_groups >= 0;
}

/* False if it does not fit. Without a security module the read fails, and the label is empty. */
static bool read_label(int fd, char label[MEMSC_LABEL_SIZE])
{
	long size = memsc_trap(__NR_pread64, fd, label, MEMSC_LABEL_SIZE - 1, 0);

	label[size < 0 ? 0 : size] = '\0';
	return size < MEMSC_LABEL_SIZE - 1;
}

void memsc_rights_record(struct memsc_rights *rights)
{
	const struct __user_cap_data_struct *capabilities = rights->ids.capabilities;

	rights->known = false;
	rights->filtered = is_filtered();
	if ((rights->filtered && has_no_new_privs()) || !read_ids(&rights->ids) ||
	    (rights->filtered && (capabilities[0].permitted & 1U << CAP_SYS_ADMIN)))
		return;
	rights->privileged =
		capabilities[0].permitted || capabilities[1].permitted || can_switch(&rights->ids);
	if (rights->label_fd < 0)
		rights->label_fd = (int)memsc_open_to_read("/proc/thread-self/attr/current");
	rights->known = rights->label_fd >= 0 && read_label(rights->label_fd, rights->label);
}

/* After unshare(), one number may name two files. Containers often refuse kcmp(). */
static bool shares_descriptors(pthread_t thread)
{
	clockid_t own, other;

	/* A thread's clock has the complement of its ID above three bits, and takes no trap to get. */
	return !pthread_getcpuclockid(pthread_self(), &own) &&
	       !pthread_getcpuclockid(thread, &other) &&
	       memsc_trap(__NR_kcmp, ~own >> 3, ~other >> 3, KCMP_FILES) <= 0;
}

bool memsc_rights_kept(const struct memsc_rights *rights, pthread_t thread)
{
	char label[MEMSC_LABEL_SIZE] = "";
	struct memsc_ids ids;

	if (!rights->known || (rights->filtered ? has_no_new_privs() : is_filtered()))
		return false;
	if (rights->privileged && (!read_ids(&ids) || memcmp(&ids, &rights->ids, sizeof(ids)) != 0))
		return false;
	return shares_descriptors(thread) && read_label(rights->label_fd, label) &&
	       strcmp(label, rights->label) == 0;
}

void memsc_rights_close(struct memsc_rights *rights)
{
	if (rights->label_fd >= 0)
		memsc_trap(__NR_close, rights->label_fd);
	rights->label_fd = -1;
	rights->known = false;
}
