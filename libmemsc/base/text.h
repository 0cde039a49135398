/* SPDX-License-Identifier: MIT */
/* String handling for code that has no C library. */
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

static inline bool memsc_is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline const char *memsc_skip_space(const char *string)
{
	while (memsc_is_space(*string))
		string++;
	return string;
}

/* Writes up to @most characters of @string, without the white space around it. */
static inline void memsc_put_trimmed(struct memsc_text *text, const char *string, int most)
{
	for (string = memsc_skip_space(string); *memsc_skip_space(string) && most--; string++)
		memsc_put_char(text, *string);
}

static inline bool memsc_is_word_character(char c)
{
	return c > ' ' && c != ',';
}

/* Whether @value is the first of the lower-case @words, but for case and the space around it. */
static inline bool memsc_is_word(const char *value, const char *words)
{
	for (value = memsc_skip_space(value); memsc_is_word_character(*words); value++, words++) {
		bool upper = *value >= 'A' && *value <= 'Z';

		if (*value + (upper ? 'a' - 'A' : 0) != *words)
			return false;
	}
	return !*memsc_skip_space(value);
}

/*
 * Reads a decimal number and the space around it, and moves *@at past them. Returns -1 if there is
 * no number, or it exceeds @most, which must be below LONG_MAX / 10.
 */
static inline long memsc_scan_number(const char **at, long most)
{
	const char *start = memsc_skip_space(*at), *digit = start;
	long number = 0;

	for (; *digit >= '0' && *digit <= '9' && number <= most; digit++)
		number = number * 10 + (*digit - '0');
	*at = memsc_skip_space(digit);
	return digit != start && number <= most ? number : -1;
}

/* As memsc_scan_number(), for a @text that must hold nothing else. */
static inline long memsc_parse_number(const char *text, long most)
{
	long number = memsc_scan_number(&text, most);

	return *text ? -1 : number;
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
