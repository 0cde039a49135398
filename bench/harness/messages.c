// SPDX-License-Identifier: MIT
/* Requests, and the check of their replies. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "server.h"

#define QUOTED 60

struct message message_of(const char *text)
{
	return (struct message){ (char *)text, strlen(text) };
}

/* Pseudo-random letters. They have no short period, so that reordered pieces are noticed. */
char *sample_text(size_t size, int index)
{
	char *text = allocated(malloc(size + sizeof(uint64_t)));
	uint64_t state = index;

	for (size_t at = 0; at < size; at += sizeof(state)) {
		uint64_t letters;

		state = state * 6364136223846793005 + 1442695040888963407;
		letters = (state >> 4 & 0x0f0f0f0f0f0f0f0f) + 0x6161616161616161;
		memcpy(text + at, &letters, sizeof(letters));
	}
	text[size] = '\0';
	return text;
}

void message_send(int connection, struct message message)
{
	if (send(connection, message.bytes, message.size, MSG_NOSIGNAL) != (ssize_t)message.size)
		die_errno("cannot send %zu bytes", message.size);
}

/* The start of some bytes, for an error message. */
static const char *quote(const char *bytes, size_t size)
{
	char *text = allocated(calloc(QUOTED + 1, 1));

	for (size_t i = 0; i < size && i < QUOTED; i++)
		text[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
	return text;
}

void exchange_check(struct exchange *exchange, size_t offset, const char *bytes, size_t size)
{
	char *due = exchange->reply.bytes + offset;
	size_t left = exchange->reply.size - offset;

	if (size <= left && !memcmp(due, bytes, size))
		return;
	for (size_t i = 0; i < size; i++) {
		if (i < left && exchange->varies && exchange->varies[offset + i])
			due[i] = bytes[i];
		else if (i == left || due[i] != bytes[i])
			die("a wrong reply to '%s': at byte %zu it has '%s', not '%s'",
			    quote(exchange->request.bytes, exchange->request.size), offset + i,
			    quote(bytes + i, size - i), quote(due + i, left - i));
	}
}

void exchange_make(int connection, struct exchange *exchange)
{
	static char bytes[65536];

	message_send(connection, exchange->request);
	for (size_t offset = 0; offset < exchange->reply.size;) {
		size_t size = service_receive(connection, bytes, sizeof(bytes));

		exchange_check(exchange, offset, bytes, size);
		offset += size;
	}
}
