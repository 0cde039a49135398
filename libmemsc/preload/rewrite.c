// SPDX-License-Identifier: MIT
#include "rewrite.h"

#include <sys/mman.h>

#include "entry.h"
#include "lookup.h"
#include "notes.h"
#include "plans.h"
#include "shadow.h"

#define PAGE 4096UL
#define TRAMPOLINES_SIZE (PLAN_MAX_PATCHES * PLAN_SLOT_SIZE)
/* Half of what a jump reaches, which leaves room for both libraries' sizes. */
#define MAX_DISTANCE (1L << 30)

struct libc {
	unsigned char *base;
	unsigned long text_start, text_end;
	const uint8_t *build_id;
};

static bool find_libc(struct libc *libc)
{
	const struct link_map *map = lookup_libc();
	const Elf64_Phdr *segments;
	const Elf64_Ehdr *header;

	if (!map || !map->l_addr)
		return false;
	*libc = (struct libc){ .base = (unsigned char *)map->l_addr };
	header = (const Elf64_Ehdr *)libc->base;
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	segments = (const Elf64_Phdr *)(libc->base + header->e_phoff);
	for (const Elf64_Phdr *s = segments; s < segments + header->e_phnum; s++) {
		if (s->p_type == PT_LOAD && (s->p_flags & PF_X)) {
			libc->text_start = s->p_vaddr & -PAGE;
			libc->text_end = s->p_vaddr + s->p_filesz;
		}
		if (!libc->build_id)
			libc->build_id =
				note_find(libc->base, s, "GNU", NT_GNU_BUILD_ID, PLAN_ID_SIZE);
	}
	return libc->build_id;
}

static bool text_holds(const struct libc *libc, unsigned long address, const uint8_t *bytes,
		       size_t size)
{
	return address >= libc->text_start && address + size <= libc->text_end &&
	       !memcmp(libc->base + address, bytes, size);
}

/* False where a debugger, a probe or another library has been first. */
static bool is_intact(const struct libc *libc, const struct plan_patch *patch)
{
	return text_holds(libc, patch->head, patch->original, PLAN_JUMP_SIZE) &&
	       (!patch->hop || text_holds(libc, patch->hop, patch->hop_original, PLAN_HOP_SIZE));
}

static const void *target_address(const struct libc *libc, enum plan_target target)
{
	switch (target) {
	case PLAN_TO_ENTER:
		return entry_enter;
	case PLAN_TO_ENTER_BACKOFF:
		return entry_enter_backoff;
	case PLAN_TO_ENTER_ANY:
		return entry_enter_any;
	case PLAN_TO_VFORK_RETURN:
		return entry_vfork_return;
	case PLAN_TO_CANCELLABLE:
		return entry_cancellable;
	default:
		return libc->base;
	}
}

static void write_trampoline(const struct libc *libc, const struct plan_patch *patch,
			     unsigned char *slot)
{
	/* Unwinders look just before a return address. */
	const unsigned char *return_address = libc->base + patch->unwind_to + 1;

	__builtin_memcpy(slot, patch->code, PLAN_CODE_SIZE);
	__builtin_memcpy(slot + PLAN_CODE_SIZE, &return_address, sizeof(return_address));
	for (int i = 0; i < PLAN_MAX_FIXUPS && patch->fixups[i].target; i++) {
		const struct plan_fixup *fixup = &patch->fixups[i];
		uint32_t value;

		__builtin_memcpy(&value, slot + fixup->offset, sizeof(value));
		value += (uintptr_t)target_address(libc, fixup->target) - (uintptr_t)slot;
		__builtin_memcpy(slot + fixup->offset, &value, sizeof(value));
		if (fixup->target == PLAN_TO_CANCELLABLE)
			entry_libc_cancellable = (void *)(libc->base + patch->unwind_to);
	}
}

static void write_jump(const struct libc *libc, const struct plan_patch *patch,
		       const unsigned char *slot)
{
	unsigned char *head = libc->base + patch->head;
	int32_t distance = slot - (head + PLAN_JUMP_SIZE);

	head[0] = patch->opcode;
	__builtin_memcpy(head + 1, &distance, sizeof(distance));
	if (patch->hop) {
		unsigned char *hop = libc->base + patch->hop;

		hop[0] = PLAN_OPCODE_HOP;
		hop[1] = head - (hop + PLAN_HOP_SIZE);
	}
}

/*
 * Text stays executable throughout. A policy that forbids writable code may
 * well allow giving up execution, but never regaining it.
 */
static bool set_writable(const struct libc *libc, bool writable)
{
	int access = PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0);

	return !memsc_trap(__NR_mprotect, entry_trampolines, TRAMPOLINES_SIZE, access) &&
	       !memsc_trap(__NR_mprotect, libc->base + libc->text_start,
			   libc->text_end - libc->text_start, access);
}

static const char *apply(const struct libc *libc, const struct plan *plan, bool counting)
{
	const struct plan_patch *patches = plan->patches;
	const char *problem = NULL;

	for (size_t i = 0; i < plan->count; i++)
		if (patches[i].need == PLAN_REQUIRED && !is_intact(libc, &patches[i]))
			return "something else has changed glibc's code";
	entry_start();
	if (!set_writable(libc, true))
		problem = "glibc's code cannot be made writable";
	for (size_t i = 0; i < plan->count && !problem; i++) {
		if (patches[i].need == PLAN_COUNTED && !counting)
			break;
		if (!is_intact(libc, &patches[i]))
			continue;
		write_trampoline(libc, &patches[i], entry_trampolines[i]);
		write_jump(libc, &patches[i], entry_trampolines[i]);
	}
	set_writable(libc, false);
	return problem;
}

const char *rewrite_libc(bool counting, const char *plans)
{
	const char *alone = lookup_first("__libc_single_threaded", "GLIBC_2.32");
	const struct plan *plan;
	const char *problem;
	struct libc libc;
	long distance;

	if (!alone)
		return "glibc is older than 2.34";
	/* Another CPU could fetch half of a new instruction. */
	if (!*alone)
		return "the program has already made a thread";
	/* The unwinder would pop an entry for each frame of entry.S, which no call has pushed. */
	if (memsc_shadow_stack())
		return "the program has a shadow stack";
	if (!find_libc(&libc))
		return "glibc has no build ID";
	distance = (long)libc.base - (long)entry_trampolines;
	if (distance > MAX_DISTANCE || distance < -MAX_DISTANCE)
		return "glibc is loaded too far from the preload library";
	plan = plans_get(libc.build_id, plans);
	if (!plan)
		return "there is no intact plan for this build of glibc (run memsc-plan)";
	problem = apply(&libc, plan, counting);
	plans_put(plan);
	return problem;
}
