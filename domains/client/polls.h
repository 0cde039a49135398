/* SPDX-License-Identifier: MIT */
/* poll() and select() over local and remote descriptors. A mounted file is always ready. */
#ifndef MEMSC_DOMAIN_POLLS_H
#define MEMSC_DOMAIN_POLLS_H

#include "basics.h"

/* poll() and ppoll(). */
long polls_poll(long nr, const long args[6]);

/* select() and pselect6(). */
long polls_select(long nr, const long args[6]);

#endif
