/* SPDX-License-Identifier: MIT */
/* A profile as a table, and as JSON. */
#ifndef MEMSC_TOOLS_PROFILE_OUTPUT_H
#define MEMSC_TOOLS_PROFILE_OUTPUT_H

#include "profile.h"

void profile_print(const struct profile *profile);
void profile_print_json(const struct profile *profile);

#endif
