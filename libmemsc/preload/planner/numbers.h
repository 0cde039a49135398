/* SPDX-License-Identifier: MIT */
/* Works out which call a `syscall` instruction makes. */
#ifndef MEMSC_PLANNER_NUMBERS_H
#define MEMSC_PLANNER_NUMBERS_H

#include "code.h"

#define NUMBER_VARIES (-1L)

/* The number that every path leaves in %rax, or NUMBER_VARIES. */
long site_number(const struct code *code, struct insn *site);

#endif
