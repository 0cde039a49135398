// SPDX-License-Identifier: MIT
#include "calls.h"

#include <asm/ioctls.h>
#include <linux/fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <linux/wait.h>
#include <stddef.h>

const unsigned short memsc_call_traits[MEMSC_NR_CALLS] = { MEMSC_CALL_TRAITS };

bool memsc_command_allowed(long nr, const long args[6])
{
	unsigned int command = args[memsc_command_index(nr)];

	return MEMSC_COMMAND_ALLOWED(nr, command);
}
