/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_TOOLS_MODULE_H
#define MEMSC_TOOLS_MODULE_H

#include <sched.h>

#include "memsc_abi.h"

/* Fills @info and returns null, or says why this process cannot use the module. */
const char *module_query(struct memsc_info *info);

/* The dedicated cores. */
cpu_set_t module_cores(const struct memsc_info *info);

/* Why the module runs no programs, and what would help; or null if it does. */
const char *module_programs_off(const struct memsc_info *info, const char **fix);

#endif
