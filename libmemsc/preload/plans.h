/* SPDX-License-Identifier: MIT */
/* Finds the plan for a build of glibc. */
#ifndef MEMSC_PRELOAD_PLANS_H
#define MEMSC_PRELOAD_PLANS_H

#include "arch.h"
#include "plan.h"

/*
 * The built-in plan, or one from @directory, or with null from the directory
 * "memsc" beside the library. Null if there is none, or it is damaged.
 */
memsc_hidden const struct plan *plans_get(const uint8_t *build_id, const char *directory);
memsc_hidden void plans_put(const struct plan *plan);

#endif
