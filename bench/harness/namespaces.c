// SPDX-License-Identifier: MIT
#include "namespaces.h"

#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "layout.h"
#include "service.h"

#define RPS_CPUS "sys/class/net/lo/queues/rx-0/rps_cpus"

static bool use_own_mounts(void)
{
	return !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

/*
 * An overlay whose mounter has CAP_FOWNER opens files with O_NOATIME. A guest's file server passes that
 * on, and unless root has started the guest, the host then refuses every file of root's.
 */
static int mount_without_fowner(const char *options)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct all[2], fewer[2];

	if (syscall(SYS_capget, &header, all))
		return -1;
	memcpy(fewer, all, sizeof(all));
	fewer[0].effective &= ~CAP_TO_MASK(CAP_FOWNER);
	return syscall(SYS_capset, &header, fewer) ||
	       mount("overlay", "/usr", "overlay", MS_RDONLY, options) ||
	       syscall(SYS_capset, &header, all);
}

void use_fetched_packages(const char *entry)
{
	char *usr = layout_path(format(SERVICE_FILE("packages/%s/usr"), entry));
	int directory;

	if (access(usr, X_OK) || !use_own_mounts())
		return;
	/* Name the directory by a descriptor, since its path may hold a comma or a colon. */
	directory = open(usr, O_PATH | O_CLOEXEC);
	if (directory < 0 ||
	    mount_without_fowner(format("lowerdir=/proc/self/fd/%d:/usr", directory)))
		die_errno("cannot lay %s over /usr", usr);
	close(directory);
	free(usr);
}

/* Formats a CPU mask as sysfs expects it: words of 32 bits, the highest first. */
static const char *format_mask(const int *cpus, int count)
{
	uint32_t words[CPU_SETSIZE / 32] = { 0 };
	const char *text = NULL;

	for (int i = 0; i < count; i++)
		words[cpus[i] / 32] |= 1U << cpus[i] % 32;
	for (int i = ARRAY_SIZE(words) - 1; i >= 0; i--)
		if (text)
			text = format("%s,%08x", text, words[i]);
		else if (words[i])
			text = format("%x", words[i]);
	return text;
}

bool use_loopback_with_rps(const int *cpus, int count)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (!use_own_mounts() || unshare(CLONE_NEWNET))
		return false;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback))
		die_errno("cannot bring the loopback device up");
	close(fd);
	/* Mount a new sysfs, since each shows the network namespace of whoever mounted it. */
	mkdir("sys", 0700);
	if (mount("sysfs", "sys", "sysfs", 0, NULL))
		die_errno("cannot mount sysfs");
	make_text_file(RPS_CPUS, format_mask(cpus, count));
	return true;
}
