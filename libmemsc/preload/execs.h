/* SPDX-License-Identifier: MIT */
/* Shows launch.h the programs that glibc's functions start. */
#ifndef MEMSC_PRELOAD_EXECS_H
#define MEMSC_PRELOAD_EXECS_H

#include "symbols.h"

/* For any interposed function, before it runs. */
memsc_hidden void execs_check(const struct symbol *symbol, const struct call *call);

#endif
