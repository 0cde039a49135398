/* SPDX-License-Identifier: MIT */
/* The little string handling that the router needs, without a C library. */
#ifndef MEMSC_TEXT_H
#define MEMSC_TEXT_H

#include <stdbool.h>

/* Output that does not fit before @end is dropped. */
struct memsc_text {
	char *at;
	char *end;
};

static inline void memsc_put_char(struct memsc_text *text, char c)
{
	if (text->at < text->end)
		*text->at++ = c;
}

static inline void memsc_put(struct memsc_text *text, const char *string)
{
	while (*string)
		memsc_put_char(text, *string++);
}

/* In decimal, padded on the left to @width. */
static inline void memsc_put_number(struct memsc_text *text, unsigned long number, int width)
{
	char digits[20];
	int count = 0;

	do {
		digits[count++] = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	while (width-- > count)
		memsc_put_char(text, ' ');
	while (count)
		memsc_put_char(text, digits[--count]);
}

static inline const char *memsc_skip_space(const char *string)
{
	while (*string == ' ' || (*string >= '\t' && *string <= '\r'))
		string++;
	return string;
}

/* Whether @value is @word, but for case and the space after it. */
static inline bool memsc_is_word(const char *value, const char *word)
{
	for (; *word; value++, word++) {
		bool upper = *value >= 'A' && *value <= 'Z';

		if (*value + (upper ? 'a' - 'A' : 0) != *word)
			return false;
	}
	return !*memsc_skip_space(value);
}

/* What follows @prefix in @string, or null if it starts otherwise. */
static inline const char *memsc_after(const char *string, const char *prefix)
{
	while (*prefix)
		if (*string++ != *prefix++)
			return 0;
	return string;
}

#endif
