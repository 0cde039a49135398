/* SPDX-License-Identifier: MIT */
/* Turns the module's rows into those of a reading. */
#ifndef MEMSC_METER_USAGE_H
#define MEMSC_METER_USAGE_H

#include "memsc.h"
#include "memsc_meter_abi.h"

/* @usage has room for @count rows. Returns how many it has got. */
size_t memsc_usage_from_rows(struct memsc_usage *usage, const struct memsc_meter_row *rows,
			     size_t count);

#endif
