// SPDX-License-Identifier: MIT
#include "layout.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "cli.h"

char *layout_path(const char *file)
{
	char *self = realpath("/proc/self/exe", NULL);
	const char *prefix;
	char *path;

	/* A chroot may have no /proc. */
	if (!self)
		self = realpath((const char *)getauxval(AT_EXECFN), NULL);
	if (!self)
		die_errno("cannot find my own executable");
	prefix = dirname(dirname(self));
	path = format("%s/%s", strcmp(prefix, "/") != 0 ? prefix : "", file);
	free(self);
	return path;
}
