/* SPDX-License-Identifier: MIT */
#ifndef SCRIPT_LOAD_H
#define SCRIPT_LOAD_H

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* Pins "script" or "patient", in a mount namespace that ends with this process and its children. */
static inline void load_script(const char *name)
{
	static int has_namespace;
	char command[200];

	mkdir("/run/memsc", 0755);
	if (!has_namespace++ &&
	    (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	     mount("pins", "/run/memsc", "tmpfs", 0, "mode=755")))
		err(1, "cannot make a mount namespace");
	snprintf(command, sizeof(command),
		 "cd \"$MEMSC_BUILD\" && bin/memsc prog load --replace tests/prog/%s.bpf.o", name);
	if (system(command))
		errx(1, "cannot load the program %s", name);
}

#endif
