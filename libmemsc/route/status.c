// SPDX-License-Identifier: MIT
#include "status.h"

#include "text.h"

/* The caller may be on a signal stack, so the file is read in pieces. */
#define PIECE_SIZE 384
#define LINE_SIZE 32

static unsigned long parse_hex(const char *at)
{
	unsigned long value = 0;

	for (at = memsc_skip_space(at); *at; at++)
		value = value << 4 | (*at <= '9' ? *at - '0' : *at - 'a' + 10);
	return value;
}

/* True after the last line that matters. */
static bool parse_line(const char *line, struct memsc_status *status)
{
	const char *caught = memsc_after(line, "SigCgt:");
	const char *filters = memsc_after(line, "Seccomp_filters:");

	if (caught)
		status->caught = parse_hex(caught);
	if (filters)
		status->filters = memsc_parse_number(filters, __INT_MAX__);
	return filters;
}

static void parse_file(long fd, struct memsc_status *status)
{
	char piece[PIECE_SIZE], line[LINE_SIZE];
	struct memsc_text text = { line, line + sizeof(line) - 1 };
	long size;

	while ((size = memsc_trap(__NR_read, fd, piece, sizeof(piece))) > 0) {
		for (long i = 0; i < size; i++) {
			/* NOLINTNEXTLINE(clang-analyzer-core.*): read filled it */
			if (piece[i] != '\n') {
				memsc_put_char(&text, piece[i]);
				continue;
			}
			*text.at = '\0';
			text.at = line;
			if (parse_line(line, status))
				return;
		}
	}
}

struct memsc_status memsc_status_read(void)
{
	struct memsc_status status = { .filters = -1, .caught = ~0UL };
	long fd = memsc_open_to_read("/proc/thread-self/status");

	if (fd >= 0) {
		parse_file(fd, &status);
		memsc_trap(__NR_close, fd);
	}
	return status;
}
