/* SPDX-License-Identifier: MIT */
/* All in a header, because the programs under tests/programs link with no support library. */
#ifndef NUMBER_H
#define NUMBER_H

#include <ctype.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>

/* Exits on an error, in which it names the option or variable @name. */
static inline uint64_t parse_number(const char *name, const char *text, uint64_t least,
				    uint64_t most)
{
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit(*text) || *end || number < least || number > most)
		errx(2, "%s takes a number from %lu to %lu, not '%s'", name, least, most, text);
	return number;
}

#endif
