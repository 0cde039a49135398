/* SPDX-License-Identifier: MIT */
/*
 * Carries a process's state across an exec, in a variable. The mirrors live on, as the connections
 * of their first links stay open.
 */
#ifndef MEMSC_DOMAIN_HANDOVER_H
#define MEMSC_DOMAIN_HANDOVER_H

#include "basics.h"

#define HANDOVER_VARIABLE "MEMSC_DOMAIN_STATE"
/* What the kernel allows for one variable. */
#define HANDOVER_SIZE (128 * 1024)

/* Writes the variable in HANDOVER_SIZE bytes. False if it does not fit. */
bool handover_write(char *buffer);

/* Has those connections stay open in an exec, or no longer. */
void handover_keep_connections(bool keep);

/* Closes each file of the mirror that the table does not name. The process must have one thread. */
void handover_close_others(int service, unsigned int epoch);

/* In the new program. False if the @value is not for this process. */
bool handover_read(const char *value);

#endif
