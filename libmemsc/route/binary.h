/* SPDX-License-Identifier: MIT */
/*
 * Tells how an executable makes its system calls, and so whether memsc can serve it. The command,
 * the router and the domains' client share this, so it calls no C library and needs little stack.
 */
#ifndef MEMSC_BINARY_H
#define MEMSC_BINARY_H

#include <linux/limits.h>

#include "arch.h"

/* The kernel's limit on scripts that name scripts. */
#define MEMSC_MAX_SCRIPTS 5
/* What glibc searches if PATH is unset. */
#define MEMSC_DEFAULT_PATH "/bin:/usr/bin"

enum binary_kind {
	BINARY_GLIBC,
	BINARY_STOCK_MUSL,
	BINARY_PATCHED_MUSL,
	/* memsc has no method for the rest. */
	BINARY_STATIC,
	BINARY_GO,
	BINARY_PRIVILEGED,
	BINARY_32_BIT,
	BINARY_FOREIGN,
	BINARY_OTHER_LOADER,
	BINARY_UNREADABLE,
	/* The kernel runs none of the rest itself. */
	BINARY_SCRIPT,
	BINARY_DAMAGED,
	BINARY_NOT_ELF,
	BINARY_MISSING,
};

struct memsc_binary {
	enum binary_kind kind;
	int error; /* why the file could not be opened, as -errno, or 0 */
	bool dynamic; /* it has a dynamic loader or is one, and so obeys LD_PRELOAD */
	bool loads_client; /* it is dynamic, or else loads the client of a service domain by itself */
	bool is_command; /* it is the memsc command */
	bool interpreted; /* memsc_binary_follow() has reached it through a script */
	char *interpreter; /* the loader that it names, a script's interpreter, or null */
	char *argument; /* what follows a script's interpreter, or null */
	char text[PATH_MAX]; /* holds those two */
	unsigned char part[2048] __attribute__((aligned(8))); /* room to read the file in */
};

/*
 * Fills in @binary for the file that execveat(@at, @path) would run, and returns its kind. @path may
 * be binary->interpreter.
 */
memsc_hidden enum binary_kind memsc_binary_read(struct memsc_binary *binary, int at,
						const char *path);

/*
 * The same for what the kernel would load in the end: the file, or its last interpreter. That is
 * BINARY_MISSING if one on the way is not executable, and BINARY_SCRIPT if there are too many or
 * @stop, which may be null, is true of the next.
 */
memsc_hidden enum binary_kind memsc_binary_follow(struct memsc_binary *binary, int at,
						  const char *path, bool (*stop)(const char *path));

/*
 * Writes the next path at which execvp() would look for @name, and moves *@list, which starts as
 * the value of PATH, past its directory. False once that has become null.
 */
memsc_hidden bool memsc_binary_next_path(const char **list, const char *name, char path[PATH_MAX]);

/* Completes the sentence "PATH ...", or is null if memsc can serve that kind. */
memsc_hidden const char *memsc_binary_obstacle(enum binary_kind kind);

/* The same for a service domain. */
static inline const char *memsc_binary_domain_obstacle(enum binary_kind kind, bool loads_client)
{
	if (kind == BINARY_PATCHED_MUSL && !loads_client)
		return "is statically linked by an older memsc-gcc (relink it)";
	return memsc_binary_obstacle(kind);
}

#endif
