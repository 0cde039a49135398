// SPDX-License-Identifier: MIT
#include "module.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *explain(int error)
{
	static char text[128];

	if (error == ENOENT && !access("/sys/module/memsc", F_OK))
		return "the module is loaded, but " MEMSC_DEVICE " is missing here";
	if (error == ENOENT && access("/sys/module", F_OK))
		return MEMSC_DEVICE " is missing here, and so is /sys, which would show the module";
	if (error == EPERM)
		return "a sandbox or a cgroup's list of devices denies " MEMSC_DEVICE;
	if (error == ENOENT || error == ENODEV || error == ENXIO)
		return "the memsc module is not loaded";
	if (error == EACCES)
		return "no permission to open " MEMSC_DEVICE "; join the group memsc";
	snprintf(text, sizeof(text), "cannot use " MEMSC_DEVICE ": %s", strerror(error));
	return text;
}

const char *module_query(struct memsc_info *info)
{
	int fd = open(MEMSC_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY);
	int error;

	memset(info, 0, sizeof(*info));
	if (fd < 0)
		return explain(errno);
	error = ioctl(fd, MEMSC_IOC_INFO, info) ? errno : 0;
	close(fd);
	if (error)
		return explain(error);
	if (info->abi_version != MEMSC_ABI_VERSION)
		return "the loaded module is from another version of memsc; load the matching one";
	return NULL;
}

cpu_set_t module_cores(const struct memsc_info *info)
{
	cpu_set_t cores;

	_Static_assert(sizeof(cores) == sizeof(info->cpus), "both hold 1,024 CPUs");
	memcpy(&cores, info->cpus, sizeof(cores));
	return cores;
}

const char *module_programs_off(const struct memsc_info *info, const char **fix)
{
	if (info->features & MEMSC_FEATURE_PROGRAMS)
		return NULL;
	switch (info->programs_off) {
	case MEMSC_PROGRAMS_OLD_KERNEL:
		*fix = "boot Linux 6.12 or later";
		return "this kernel is too old for programs";
	case MEMSC_PROGRAMS_SWITCHED_OFF:
		*fix = "echo Y | sudo tee /sys/module/memsc/parameters/programs";
		return "programs are switched off";
	default:
		*fix = "rebuild it with pahole, against headers that include vmlinux";
		return "the module has no BTF, or the kernel no BPF compiler, so it runs no programs";
	}
}
