// SPDX-License-Identifier: MIT
#include "calls.h"

#include <asm/ioctls.h>
#include <linux/fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <stddef.h>

const unsigned short memsc_call_traits[MEMSC_NR_CALLS] = { MEMSC_CALL_TRAITS };

bool memsc_command_allowed(long nr, unsigned int command)
{
	return nr == __NR_fcntl ? MEMSC_FCNTL_ALLOWED(command) : MEMSC_IOCTL_ALLOWED(command);
}
