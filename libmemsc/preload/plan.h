/* SPDX-License-Identifier: MIT */
/*
 * A plan says how to rewrite one build of glibc. memsc-plan works it out, so
 * that no program has to load a decoder as it starts.
 *
 * A patch replaces one instruction, the head, with a jump to a trampoline. The
 * trampoline runs copies of the head and of what lies between it and a
 * `syscall`, the site, and then offers the call to the router, unless the
 * site's fast-path test lets it trap at once. All but the
 * head stays intact: a jump past the head misses the router and harms nothing,
 * and a call that must trap does so from its usual address.
 *
 * Where no instruction is long enough for that jump, it goes into
 * padding nearby, and a short one, the hop, leads there. In code that
 * cannot have run yet, the head may instead be two instructions.
 */
#ifndef MEMSC_PRELOAD_PLAN_H
#define MEMSC_PRELOAD_PLAN_H

/* The unwinding rule in entry.S relies on this layout of a trampoline. */
#define PLAN_SLOT_SIZE 64
#define PLAN_CODE_SIZE 56 /* followed by the address to unwind to */
#define PLAN_MAX_PATCHES 1024
#define PLAN_SITE_SIZE 2

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

#define PLAN_MAGIC 0x326c7063736d656dULL
#define PLAN_ID_SIZE 20
#define PLAN_JUMP_SIZE 5
#define PLAN_HOP_SIZE 2
#define PLAN_MAX_FIXUPS 6

#define PLAN_OPCODE_CALL 0xe8
#define PLAN_OPCODE_JUMP 0xe9
#define PLAN_OPCODE_HOP 0xeb

enum plan_need {
	PLAN_REQUIRED, /* forwarding is unsafe without it */
	PLAN_USEFUL, /* its call can be forwarded */
	PLAN_COUNTED, /* its call always traps, so only statistics need it */
};

enum plan_target {
	PLAN_TO_NOTHING, /* ends the list of fixups */
	PLAN_TO_LIBC,
	PLAN_TO_ENTER, /* with no fast-path test */
	PLAN_TO_ENTER_BACKOFF, /* after the test of fastpath.h */
	PLAN_TO_ENTER_ANY, /* the call's number decides */
	PLAN_TO_VFORK_RETURN,
	PLAN_TO_CANCELLABLE,
	PLAN_TARGETS,
};

/* A 32-bit displacement, computed as if target and trampoline were both at 0. */
struct plan_fixup {
	uint8_t offset;
	uint8_t target;
};

/* Addresses are relative to the library's base. */
struct plan_patch {
	uint32_t head;
	uint32_t hop; /* or zero */
	uint32_t unwind_to; /* whose frame description holds in the trampoline */
	uint8_t need;
	uint8_t opcode; /* of the jump or call that replaces the head */
	uint8_t original[PLAN_JUMP_SIZE];
	uint8_t hop_original[PLAN_HOP_SIZE];
	uint8_t reserved[3];
	struct plan_fixup fixups[PLAN_MAX_FIXUPS];
	uint8_t code[PLAN_CODE_SIZE];
};

struct plan {
	uint64_t magic;
	uint64_t checksum;
	uint8_t build_id[PLAN_ID_SIZE];
	uint32_t count;
	struct plan_patch patches[]; /* those that are only counted come last */
};

static inline size_t plan_size(const struct plan *plan)
{
	return sizeof(*plan) + plan->count * sizeof(plan->patches[0]);
}

/* FNV-1a of all that follows the checksum. It shows damage, not forgery. */
static inline uint64_t plan_checksum(const struct plan *plan)
{
	const uint8_t *bytes = (const uint8_t *)plan;
	uint64_t sum = 0xcbf29ce484222325;

	for (size_t i = offsetof(struct plan, build_id); i < plan_size(plan); i++)
		sum = (sum ^ bytes[i]) * 0x100000001b3;
	return sum;
}

#define PLAN_SUFFIX ".plan"
#define PLAN_NAME_SIZE (2 * PLAN_ID_SIZE + sizeof(PLAN_SUFFIX))

/* The name of the file that holds the plan for a build ID. */
static inline void plan_name(char name[PLAN_NAME_SIZE], const uint8_t *id)
{
	for (int i = 0; i < PLAN_ID_SIZE; i++) {
		*name++ = "0123456789abcdef"[id[i] >> 4];
		*name++ = "0123456789abcdef"[id[i] & 15];
	}
	__builtin_memcpy(name, PLAN_SUFFIX, sizeof(PLAN_SUFFIX));
}

#endif
#endif
