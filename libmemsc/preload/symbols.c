// SPDX-License-Identifier: MIT
#include "symbols.h"

#include "lookup.h"

unsigned long symbols_bypass[SYMBOL_TESTS];

bool symbols_are_overridden(void)
{
	const struct link_map *self = lookup_self(), *libc = lookup_libc();

	for (const struct symbol *symbol = symbols; libc && symbol < symbols_end; symbol++) {
		const char *name = symbol_field(&symbol->name),
			   *version = symbol_field(&symbol->version);

		if (symbol->handler && lookup_next(name, version) != lookup_in(libc, name, version))
			return true;
		if (symbol->nr == __NR_rt_sigaction &&
		    lookup_first(name, version) != lookup_in(self, name, version))
			return true;
	}
	return !libc;
}
