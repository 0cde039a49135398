// SPDX-License-Identifier: MIT
#include "symbols.h"

#include "lookup.h"

unsigned long symbols_bypass[SYMBOL_TESTS];

static bool is_next(const struct link_map *map, const char *name, const char *version)
{
	return map && lookup_next(name, version) == lookup_in(map, name, version);
}

bool symbols_are_overridden(void)
{
	const struct link_map *self = lookup_self(), *libc = lookup_libc();
	const struct link_map *libpthread = lookup_libpthread();

	for (const struct symbol *symbol = symbols; libc && symbol < symbols_end; symbol++) {
		const char *name = symbol_field(&symbol->name),
			   *version = symbol_field(&symbol->version);

		if (symbol->handler && !is_next(libc, name, version) &&
		    !is_next(libpthread, name, version))
			return true;
		if (symbol->nr == __NR_rt_sigaction &&
		    lookup_first(name, version) != lookup_in(self, name, version))
			return true;
	}
	return !libc;
}
