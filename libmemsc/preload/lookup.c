// SPDX-License-Identifier: MIT
#include "lookup.h"

#include <string.h>

#define VERSION_INDEX 0x7fff

#pragma weak _r_debug
extern memsc_hidden Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC");

struct tables {
	const Elf64_Sym *symbols;
	const char *strings;
	const uint32_t *gnu_hash, *old_hash;
	const Elf64_Versym *versions;
	const char *definitions;
};

static struct tables tables_of(const struct link_map *map)
{
	struct tables tables = { 0 };

	for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag; entry++) {
		Elf64_Addr at = entry->d_un.d_ptr;

		/* The loader relocates only some entries, in some objects. */
		if (at < map->l_addr)
			at += map->l_addr;
		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = (const Elf64_Sym *)at;
		else if (entry->d_tag == DT_STRTAB)
			tables.strings = (const char *)at;
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = (const uint32_t *)at;
		else if (entry->d_tag == DT_HASH)
			tables.old_hash = (const uint32_t *)at;
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = (const Elf64_Versym *)at;
		else if (entry->d_tag == DT_VERDEF)
			tables.definitions = (const char *)at;
	}
	return tables;
}

/* As for the loader, a symbol without a version matches any. */
static bool has_version(const struct tables *tables, uint32_t symbol, const char *version)
{
	const char *at = tables->definitions;
	unsigned int index;

	if (!tables->versions)
		return true;
	index = tables->versions[symbol] & VERSION_INDEX;
	while (at && index > VER_NDX_GLOBAL) {
		const Elf64_Verdef *definition = (const Elf64_Verdef *)at;
		const Elf64_Verdaux *name = (const Elf64_Verdaux *)(at + definition->vd_aux);

		if (definition->vd_ndx == index)
			return !strcmp(tables->strings + name->vda_name, version);
		at = definition->vd_next ? at + definition->vd_next : NULL;
	}
	/* No version, or a program's copy of a library's variable. */
	return true;
}

static bool matches(const struct tables *tables, uint32_t index, const char *name,
		    const char *version)
{
	const Elf64_Sym *symbol = &tables->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       !strcmp(tables->strings + symbol->st_name, name) &&
	       has_version(tables, index, version);
}

static uint32_t search_gnu(const struct tables *tables, const char *name, const char *version)
{
	const uint32_t *header = tables->gnu_hash;
	uint32_t bucket_count = header[0], first = header[1];
	const uint32_t *buckets = header + 4 + 2 * header[2];
	uint32_t hash = 5381;

	for (const char *c = name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i++) {
		uint32_t link = buckets[bucket_count + i - first];

		if ((link | 1) == (hash | 1) && matches(tables, i, name, version))
			return i;
		if (link & 1)
			break;
	}
	return 0;
}

/* The old table is rare enough to be used only for its count of symbols. */
static uint32_t search_old(const struct tables *tables, const char *name, const char *version)
{
	for (uint32_t i = 1; tables->old_hash && i < tables->old_hash[1]; i++)
		if (matches(tables, i, name, version))
			return i;
	return 0;
}

void *lookup_in(const struct link_map *map, const char *name, const char *version)
{
	struct tables tables = tables_of(map);
	const Elf64_Sym *symbol;
	uint32_t index;
	void *address;

	if (!tables.symbols || !tables.strings)
		return NULL;
	index = tables.gnu_hash ? search_gnu(&tables, name, version) :
				  search_old(&tables, name, version);
	if (!index)
		return NULL;
	symbol = &tables.symbols[index];
	address = (void *)(map->l_addr + symbol->st_value);
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(void))address)();
	return address;
}

static void *find_from(const struct link_map *map, const char *name, const char *version)
{
	void *address = NULL;

	for (; map && !address; map = map->l_next)
		address = map->l_ld ? lookup_in(map, name, version) : NULL;
	return address;
}

const struct link_map *lookup_self(void)
{
	const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL;

	while (map && map->l_ld != own_dynamic)
		map = map->l_next;
	return map;
}

void *lookup_first(const char *name, const char *version)
{
	return find_from(_r_debug.r_map, name, version);
}

void *lookup_next(const char *name, const char *version)
{
	const struct link_map *self = lookup_self();

	return self ? find_from(self->l_next, name, version) : NULL;
}

static const struct link_map *definer_of(const char *name, const char *version)
{
	const struct link_map *map = _r_debug.r_map;

	while (map && !(map->l_ld && lookup_in(map, name, version)))
		map = map->l_next;
	return map;
}

const struct link_map *lookup_libc(void)
{
	return definer_of("gnu_get_libc_version", GLIBC_BASE);
}

const struct link_map *lookup_libpthread(void)
{
	return definer_of("__pthread_get_minstack", "GLIBC_PRIVATE");
}
