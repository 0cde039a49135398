/* SPDX-License-Identifier: MIT */
/* What the library does in a musl program, which inherits LD_PRELOAD like any other. */
#ifndef MEMSC_PRELOAD_MUSL_H
#define MEMSC_PRELOAD_MUSL_H

#include "arch.h"

/*
 * Starts the program again on the patched musl, if it is on a stock one.
 * Wherever that is in doubt it returns, and the program runs as it is.
 */
memsc_hidden void musl_switch_loader(void);

#endif
