/* SPDX-License-Identifier: MIT */
/* Notices when something that the user has asked for will not happen. */
#ifndef MEMSC_REQUIRE_H
#define MEMSC_REQUIRE_H

#include "perthread.h"
#include "stats.h"

/* For MEMSC_REQUIRE: ends a starting program unless memsc can serve it as the settings ask. */
memsc_hidden void memsc_require_service(struct memsc_thread *thread);

/* Whether the host should report new threads here, and new programs to launch.h. */
extern memsc_hidden bool memsc_require_watching;

/* Ends the process under MEMSC_REQUIRE, and otherwise leaves a mark among its counts, if any. */
memsc_hidden void memsc_require_unmet(enum memsc_unmet unmet);

#endif
