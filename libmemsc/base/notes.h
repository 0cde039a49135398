/* SPDX-License-Identifier: MIT */
/* The notes in ELF files by which programs are recognised. */
#ifndef MEMSC_NOTES_H
#define MEMSC_NOTES_H

#include <elf.h>
#include <stddef.h>
#include <string.h>

/* The types of memsc's own notes, whose owner is "memsc". */
#define NOTE_MEMSC_ROUTER 1 /* the patched musl, or a program that is linked with it */
/* Those in between are for MEMSC_NOTE_LOADS_CLIENT, in divert.h. */
#define NOTE_MEMSC_COMMAND 256

#define NOTE_DEFINE(type, value)                                              \
	static const struct {                                                 \
		Elf64_Nhdr header;                                            \
		char name[8];                                                 \
		Elf64_Word contents;                                          \
	} note __attribute__((used, section(".note.memsc"), aligned(4))) = {  \
		{ sizeof("memsc"), sizeof(Elf64_Word), type }, "memsc", value \
	}

/* The contents of the first such note with at least @size bytes, or null. */
static inline const void *note_find(const unsigned char *base, const Elf64_Phdr *segment,
				    const char *owner, unsigned int type, size_t size)
{
	size_t mask = segment->p_align == 8 ? 7 : 3;
	size_t owner_size = strlen(owner) + 1;
	size_t at = 0;

	if (segment->p_type != PT_NOTE)
		return NULL;
	base += segment->p_vaddr;
	while (at + sizeof(Elf64_Nhdr) <= segment->p_filesz) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)(base + at);
		size_t contents = (at + sizeof(*note) + note->n_namesz + mask) & ~mask;

		if (contents + note->n_descsz > segment->p_filesz)
			break;
		/* Go counts the padding as part of its name. */
		if (note->n_type == type && note->n_namesz >= owner_size &&
		    note->n_descsz >= size && !memcmp(note + 1, owner, owner_size))
			return base + contents;
		at = (contents + note->n_descsz + mask) & ~mask;
	}
	return NULL;
}

#endif
