/* SPDX-License-Identifier: MIT */
/* Chooses the patches for each `syscall` instruction. */
#ifndef MEMSC_PLANNER_SITES_H
#define MEMSC_PLANNER_SITES_H

#include <stdio.h>

#include "../plan.h"
#include "code.h"

/*
 * Exits with a message if a call that the router must see could get past it.
 * Each site is described on @listing, unless that is null.
 */
struct plan *sites_plan(const struct code *code, FILE *listing);

#endif
