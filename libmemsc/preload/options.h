/* SPDX-License-Identifier: MIT */
/* What the environment asks of the library. The router reads the rest. */
#ifndef MEMSC_PRELOAD_OPTIONS_H
#define MEMSC_PRELOAD_OPTIONS_H

#include "arch.h"

enum method {
	METHOD_AUTO,
	METHOD_REWRITE,
	METHOD_INTERPOSE
};

struct options {
	enum method method;
	const char *plans;
};

/* Ends the process if MEMSC_PRELOAD is bad. @envp may be null. */
memsc_hidden struct options options_read(char **envp);

#endif
