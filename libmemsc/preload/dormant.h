/* SPDX-License-Identifier: MIT */
/* What the library does while it is dormant: it defers sends, and sees what bears on that. */
#ifndef MEMSC_PRELOAD_DORMANT_H
#define MEMSC_PRELOAD_DORMANT_H

#include "symbols.h"

/* For any call that has failed its quick test, or has none. */
memsc_hidden symbol_handler dormant_serve;

#endif
