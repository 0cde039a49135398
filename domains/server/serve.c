// SPDX-License-Identifier: MIT
#include "serve.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>

#include "boot.h"
#include "calls.h"
#include "polling.h"
#include "protocol.h"
#include "servers.h"

#define ROOT "/root"

volatile unsigned int *serve_interrupt_register;

static void serve(unsigned int index);

void serve_interrupt_client(unsigned int index)
{
	*serve_interrupt_register = index << 16;
}

static void make_directories(char *path)
{
	for (char *end = path + 1; *end; end++) {
		if (*end != '/')
			continue;
		*end = '\0';
		memsc_trap(__NR_mkdir, path, 0755);
		*end = '/';
	}
	memsc_trap(__NR_mkdir, path, 0755);
}

/* Without it, a link in the image cannot lead through /proc to init's root and its devices. */
static long drop_ptrace_capability(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	long error = memsc_trap(__NR_capget, &header, sets);

	sets->effective &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
	sets->permitted &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
	return error ?: memsc_trap(__NR_capset, &header, sets);
}

/* With the disk at the client's own path, no path needs translating, nor any symbolic link. */
static long enter(char *directory)
{
	long error = memsc_trap(__NR_unshare, CLONE_NEWNS);

	memsc_trap(__NR_mkdir, ROOT, 0755);
	error = error ?: memsc_trap(__NR_mount, "tmpfs", ROOT, "tmpfs", 0, "mode=755");
	error = error ?: memsc_trap(__NR_chdir, ROOT);
	if (error)
		return error;
	make_directories(directory + 1);
	memsc_trap(__NR_mkdir, "proc", 0755);
	error = memsc_trap(__NR_mount, BOOT_DISK, directory + 1, 0, MS_BIND);
	error = error ?:
			memsc_trap(__NR_mount, "proc", "proc", "proc", MS_RDONLY,
				   "subset=pid,hidepid=ptraceable");
	error = error ?: memsc_trap(__NR_mount, 0, ROOT, 0, MS_REMOUNT | MS_RDONLY);
	error = error ?: drop_ptrace_capability();
	return error ?: memsc_trap(__NR_chroot, ".");
}

/* The saved user id stays 0, for the next change. */
static long assume(const struct domain_identity *who)
{
	long error = memsc_trap(__NR_setresuid, 0, 0, 0);

	error = error ?: memsc_trap(__NR_setgroups, who->group_count, who->groups);
	error = error ?: memsc_trap(__NR_setresgid, who->gid, who->egid, 0);
	memsc_trap(__NR_setfsgid, who->fsgid);
	error = error ?: memsc_trap(__NR_setresuid, who->uid, who->euid, 0);
	memsc_trap(__NR_setfsuid, who->fsuid);
	memsc_trap(__NR_umask, who->umask);
	return error;
}

static long run_batch(struct memsc_entry *entries, long count, const __u8 *cancel)
{
	long served = 0;

	while (served < count && !__atomic_load_n(cancel, __ATOMIC_RELAXED)) {
		struct memsc_entry *entry = &entries[served];
		long least = entry->result;
		long result = memsc_trap_array(entry->nr, (const long *)entry->args);

		if (result == -EINTR)
			continue;
		entry->result = result;
		served++;
		if (result < least)
			break;
	}
	return served;
}

static long run(const struct memsc_entry *entry)
{
	const long *args = (const long *)entry->args;

	switch (entry->nr) {
	case DOMAIN_CLONE:
		return server_start(args[0], args[1],
				    CLONE_PARENT | (args[2] ? CLONE_FILES | CLONE_FS : 0), serve);
	case DOMAIN_ENTER:
		return enter((char *)args[0]);
	case DOMAIN_ASSUME:
		return assume((const struct domain_identity *)args[0]);
	case DOMAIN_BATCH:
		return run_batch((struct memsc_entry *)args[0], args[1], &entry->cancel);
	default:
		return memsc_trap_array(entry->nr, args);
	}
}

static void serve(unsigned int index)
{
	struct domain_channel *channel = domain_channel((void *)DOMAIN_ADDRESS, index);
	struct memsc_entry *entry = &channel->entry;

	polling_start(index);
	for (;;) {
		long result;

		polling_await_call(index);
		/* An interrupt that was meant for the call before must not end this one. */
		do
			result = run(entry);
		while (result == -EINTR && !__atomic_load_n(&entry->cancel, __ATOMIC_RELAXED));
		entry->result = result;
		/* The client sets @asleep and then loads the state, so one side sees the other. */
		__atomic_store_n(&entry->state, MEMSC_DONE, __ATOMIC_SEQ_CST);
		if (__atomic_load_n(&channel->asleep, __ATOMIC_SEQ_CST))
			serve_interrupt_client(index);
	}
}

void serve_new_client(unsigned int index)
{
	memsc_trap(__NR_close_range, 0, UINT_MAX, 0);
	serve(index);
}
