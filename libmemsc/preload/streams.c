// SPDX-License-Identifier: MIT
/*
 * A stream makes its system calls through a table of functions. Replacing two of
 * those changes no code, and no page that relocation has not changed already.
 */
#include "streams.h"

#include <sys/mman.h>

#include "dormant.h"
#include "lookup.h"

#define PAGE 4096UL
/* The places in glibc's struct _IO_jump_t. */
#define SLOT_READ 14
#define SLOT_WRITE 15

typedef long transfer_function(void *stream, void *buffer, long size);

static transfer_function *libc_read, *libc_write;

static long counted_read(void *stream, void *buffer, long size)
{
	dormant_count_call();
	return libc_read(stream, buffer, size);
}

static long counted_write(void *stream, void *buffer, long size)
{
	dormant_count_call();
	return libc_write(stream, buffer, size);
}

/* Sets the access to the pages that the loader has made read-only after relocation. */
static bool protect_relocated(const struct link_map *libc, int access)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)libc->l_addr;
	const Elf64_Phdr *segments = (const Elf64_Phdr *)(libc->l_addr + header->e_phoff);

	for (const Elf64_Phdr *s = segments; s < segments + header->e_phnum; s++) {
		unsigned long start = libc->l_addr + s->p_vaddr, end = start + s->p_memsz;

		if (s->p_type == PT_GNU_RELRO)
			return !memsc_trap(__NR_mprotect, start & -PAGE,
					   (end & -PAGE) - (start & -PAGE), access);
	}
	return false;
}

static void replace_in(transfer_function **table)
{
	if (table && table[SLOT_READ] == libc_read && table[SLOT_WRITE] == libc_write) {
		table[SLOT_READ] = counted_read;
		table[SLOT_WRITE] = counted_write;
	}
}

void streams_watch(void)
{
	const struct link_map *libc = lookup_libc();

	if (!libc || !libc->l_addr || !protect_relocated(libc, PROT_READ | PROT_WRITE))
		return;
	libc_read = lookup_in(libc, "_IO_file_read", GLIBC_BASE);
	libc_write = lookup_in(libc, "_IO_file_write", GLIBC_BASE);
	replace_in(lookup_in(libc, "_IO_file_jumps", GLIBC_BASE));
	replace_in(lookup_in(libc, "_IO_wfile_jumps", GLIBC_BASE));
	protect_relocated(libc, PROT_READ);
}
