/* SPDX-License-Identifier: MIT */
/* Tells how an executable makes its system calls, and so whether memsc can serve it. */
#ifndef MEMSC_TOOLS_BINARY_H
#define MEMSC_TOOLS_BINARY_H

#include <stdbool.h>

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
	BINARY_DAMAGED,
	BINARY_NOT_ELF,
};

enum binary_kind binary_classify(const char *path);

/* False if the binary names a dynamic loader that is not there. */
bool binary_has_loader(const char *path);

/* Whether it names a loader at all. */
bool binary_is_dynamic(const char *path);

/* Completes the sentence "PATH ...", or is null if memsc can serve that kind. */
const char *binary_obstacle(enum binary_kind kind);

#endif
