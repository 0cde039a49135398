// SPDX-License-Identifier: MIT
/* The library's entry point, by which a static program's musl starts it, with no dynamic loader. */
#include <elf.h>

#include "basics.h"
#include "dispatch.h"
#include "start.h"

extern memsc_hidden char own_base[] __asm__("__ehdr_start");
extern memsc_hidden const Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC");

memsc_client_entry start_static;

static Elf64_Xword dynamic_value(Elf64_Sxword tag)
{
	const Elf64_Dyn *entry = own_dynamic;

	while (entry->d_tag && entry->d_tag != tag)
		entry++;
	return entry->d_un.d_val;
}

/* The other relocations are of symbols that only a dynamic program has, and which stay null. */
static void relocate(unsigned long storage)
{
	const Elf64_Rela *relocations = (const Elf64_Rela *)(own_base + dynamic_value(DT_RELA));

	for (size_t i = 0; i < dynamic_value(DT_RELASZ) / sizeof(*relocations); i++) {
		const Elf64_Rela *relocation = &relocations[i];
		unsigned long *word = (unsigned long *)(own_base + relocation->r_offset);

		if (relocation->r_info == R_X86_64_RELATIVE)
			*word = (unsigned long)own_base + relocation->r_addend;
		else if (relocation->r_info == R_X86_64_TPOFF64)
			*word = relocation->r_addend - storage;
	}
}

const struct memsc_diverter *start_static(char **envp, unsigned long storage)
{
	relocate(storage);
	start_process(envp);
	return &dispatch_diverter;
}
