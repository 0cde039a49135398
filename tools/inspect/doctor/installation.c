// SPDX-License-Identifier: MIT
/* Whether the module is loaded, is the right one, and is open to this user. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "checks.h"
#include "cli.h"
#include "finding.h"
#include "memsc_version.h"
#include "module.h"
#include "obstacle.h"
#include "textio.h"

#define GROUP "memsc"
#define SYSFS "/sys/module/memsc"
#define RELOAD \
	"install the matching module, then: sudo modprobe -r memsc_prog memsc && sudo modprobe memsc"

static bool file_has(const char *path, const char *text)
{
	return strstr(read_text("%s", path) ?: "", text);
}

static void explain_absence(void)
{
	static const char lockdown[] = "/sys/kernel/security/lockdown";
	struct utsname kernel;

	uname(&kernel);
	if (file_has(format("/lib/modules/%s/modules.dep", kernel.release), "/memsc.ko"))
		found_problem("module", "installed, but not loaded",
			      "sudo modprobe memsc; if that fails, sudo dmesg says why");
	else
		found_problem(
			"module", format("not installed for Linux %s", kernel.release),
			format("install linux-headers-%s and memsc-dkms; see \"Installing\" in memsc-install(7)",
			       kernel.release));

	if (file_has(lockdown, "[integrity]") || file_has(lockdown, "[confidentiality]") ||
	    file_has("/sys/module/module/parameters/sig_enforce", "Y"))
		found_note("module",
			   "this kernel loads only modules signed with a key that it trusts",
			   "sudo mokutil --import /var/lib/dkms/mok.pub, and reboot");
}

static bool is_listed(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++)
		if (!strcmp(*member, user))
			return true;
	return false;
}

/* This and the next read the local files, since a static program cannot load NSS modules. */
static const struct group *find_group(void)
{
	FILE *file = fopen("/etc/group", "re");
	const struct group *group;

	if (!file)
		return NULL;
	while ((group = fgetgrent(file)) && strcmp(group->gr_name, GROUP) != 0)
		continue;
	fclose(file);
	return group;
}

static const char *find_user(void)
{
	FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *account = NULL;

	if (file) {
		while ((account = fgetpwent(file)) && account->pw_uid != geteuid())
			continue;
		fclose(file);
	}
	return account ? account->pw_name : getenv("USER") ?: "USER";
}

static void explain_refusal(void)
{
	const struct group *group = find_group();
	const char *user = find_user();
	struct stat device;

	if (!group)
		found_problem("access", "there is no group " GROUP,
			      "sudo systemd-sysusers && sudo udevadm control --reload");
	else if (!stat(MEMSC_DEVICE, &device) &&
		 (device.st_gid != group->gr_gid || (device.st_mode & 0060) != 0060))
		found_problem("access", MEMSC_DEVICE " is not open to the group " GROUP,
			      "install 60-memsc.rules, then: sudo udevadm trigger " MEMSC_DEVICE);
	else if (group_member(group->gr_gid) || getegid() == group->gr_gid)
		found_problem(
			"access", "a security module or a mount option denies " MEMSC_DEVICE,
			"allow it in the AppArmor or SELinux policy, and mount without nodev");
	else if (is_listed(group, user))
		found_problem("access", "you joined the group " GROUP " after you logged in",
			      "log in again, or: newgrp " GROUP);
	else
		found_problem("access", "you are not in the group " GROUP,
			      format("sudo adduser %s " GROUP ", and log in again", user));
}

static bool check_access(void)
{
	int fd = open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);

	if (fd >= 0) {
		close(fd);
		found_ok("access", "you can open " MEMSC_DEVICE);
	} else if (errno == EACCES) {
		explain_refusal();
	} else {
		found_problem("access", format("cannot open " MEMSC_DEVICE ": %s", strerror(errno)),
			      HIDDEN_DEVICE_FIX);
	}
	return fd >= 0;
}

static bool check_version(struct memsc_info *info)
{
	const char *version = read_text(SYSFS "/version");
	const char *failure = module_query(info);

	if (failure)
		found_problem("version", failure, RELOAD);
	else if (version && strcmp(version, MEMSC_VERSION) != 0)
		found_note("version",
			   format("the module is %s and the command " MEMSC_VERSION, version),
			   RELOAD);
	else
		found_ok("version", format(MEMSC_VERSION ", ring ABI %u", info->abi_version));
	return !failure;
}

static void check_programs(const struct memsc_info *info)
{
	const char *fix, *reason = module_programs_off(info, &fix);

	if (reason)
		found_note("programs", format("%s; they run in user space", reason), fix);
	else
		found_ok("programs", "they can run in the kernel");
}

bool check_module(struct memsc_info *info)
{
	struct memsc_info unused;
	const char *failure;

	/* A container may have the device and no /sys, or neither. */
	if (access(SYSFS, F_OK) && (failure = module_query(&unused))) {
		if (access("/sys/module", F_OK))
			found_problem("access", failure, HIDDEN_DEVICE_FIX);
		else
			explain_absence();
		return false;
	}
	found_ok("module", "loaded");
	if (!check_access() || !check_version(info))
		return false;
	check_programs(info);
	return true;
}
