// SPDX-License-Identifier: MIT
#include "textio.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "cli.h"

#define JSON_DIGITS 6

bool is_screen(FILE *stream)
{
	return isatty(fileno(stream)) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

const char *style(const char *style)
{
	return is_screen(stdout) && !*(getenv("NO_COLOR") ?: "") ? style : "";
}

char *read_text(const char *template, ...)
{
	char *path, *text = NULL;
	va_list arguments;
	size_t room = 0;
	ssize_t length;
	FILE *file;
	bool failed;

	va_start(arguments, template);
	if (vasprintf(&path, template, arguments) < 0)
		path = NULL;
	va_end(arguments);
	file = fopen(allocated(path), "re");
	free(path);
	if (!file)
		return NULL;
	length = getdelim(&text, &room, '\0', file);
	failed = ferror(file);
	fclose(file);
	if (length <= 0) {
		free(text);
		return failed ? NULL : allocated(strdup(""));
	}
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return text;
}

char *printable(const char *text)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t before = uselocale(utf8);
	char *copy = allocated(strdup(text));

	for (char *at = copy; *at;) {
		mbstate_t state = { 0 };
		wchar_t letter;
		ssize_t size = (ssize_t)mbrtowc(&letter, at, strlen(at), &state);

		if (size > 0 && iswprint(letter))
			at += size;
		else
			*at++ = '?';
	}
	uselocale(before);
	if (utf8)
		freelocale(utf8);
	return copy;
}

double percentage(__u64 part, __u64 whole)
{
	__u64 tenths = whole ? part * 1000 / whole : 0;

	return tenths / 10.0;
}

json_t *calls_as_json(const struct call_counts *counts)
{
	json_t *object = json_object();

	for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++) {
		char *name;

		if (!counts->of[nr])
			continue;
		name = call_name(nr);
		json_object_set_new(object, name, json_integer((json_int_t)counts->of[nr]));
		free(name);
	}
	return object;
}

void print_json(json_t *value)
{
	json_dumpf(allocated(value), stdout, JSON_REAL_PRECISION(JSON_DIGITS));
	putchar('\n');
	json_decref(value);
}
