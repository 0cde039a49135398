/* SPDX-License-Identifier: GPL-2.0 */
/* A meter's descriptor and its requests. See memsc_meter_abi.h. */
#ifndef MEMSC_METER_H
#define MEMSC_METER_H

#include "memsc_meter_abi.h"

long memsc_meter_create(void);
long memsc_meters_label(const struct memsc_label __user *argument);

#endif
