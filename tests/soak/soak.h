/* SPDX-License-Identifier: MIT */
#ifndef SOAK_H
#define SOAK_H

#include <err.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "guest.h"
#include "seeded.h"
#include "stream.h"

#define CHECK(condition, ...)                 \
	do {                                  \
		if (!(condition))             \
			errx(1, __VA_ARGS__); \
	} while (0)

/* Shared by all processes. */
struct totals {
	atomic_ulong served, trapped, deferred, bytes;
	atomic_bool stop;
	/* Of the victim's journal: records that it has posted, and that it knows to be written. */
	atomic_ulong posted, confirmed;
	struct stream stream; /* from the victim to the parent */
};

extern struct totals *totals;

/* load.c: what the processes do. Each checks its own data, and exits with 1 if any is wrong. */
void load_steady(void);
void load_victim(int journal);
void load_flood(int ready);
void load_modest(void);
void load_member(int ready, int go);
void journal_check(int journal);

/* sends.c */
void load_sends(void);
void sends_connect(struct stream *stream);
void sends_burst(struct stream *stream);
void sends_check(struct stream *stream);

#endif
