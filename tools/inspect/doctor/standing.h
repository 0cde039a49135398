/* SPDX-License-Identifier: MIT */
/* Whether a running process is on memsc. */
#ifndef MEMSC_TOOLS_STANDING_H
#define MEMSC_TOOLS_STANDING_H

#include "binary.h"
#include "subject.h"

enum standing_kind {
	STANDING_SERVED,
	STANDING_UNSERVED,
	STANDING_UNKNOWN, /* it may not be examined */
	STANDING_NO_PROGRAM, /* it has ended, or is a thread of the kernel */
};

struct standing {
	enum standing_kind kind;
	const char *text; /* the same for processes that are alike */
	const char *fix; /* null if it is served */
	char *path; /* of its executable, if that is known */
	enum binary_kind binary;
};

struct standing standing_of(const struct subject *subject);

#endif
