// SPDX-License-Identifier: MIT
/* The dialogue with a web server. */
#include <stdlib.h>
#include <string.h>

#include "server.h"

#define SITE "site"
#define LONGEST_HEADER 4096
#define SUCCESS "HTTP/1.1 200 "

const char *http_make_site(const struct instance *instance)
{
	if (access(SITE, F_OK)) {
		make_directory(SITE, 0, 0);
		for (int page = 0; page < DIALOGUE_LENGTH; page++)
			make_text_file(format(SITE "/%d", page),
				       sample_text(instance->workload->size, page));
	}
	return allocated(realpath(SITE, NULL));
}

/* The header's name is in lower case, so that a proxy passes the request on unchanged. */
char *http_request(int page)
{
	return format("GET /%d HTTP/1.1\r\nhost: localhost\r\n\r\n", page);
}

static void let_vary(struct exchange *exchange, const char *field)
{
	const char *at = strcasestr(exchange->reply.bytes, field);

	if (!at)
		return;
	for (at += strlen(field); *at != '\r'; at++)
		exchange->varies[at - exchange->reply.bytes] = true;
}

static struct exchange ask_for(int connection, int page, const char *body)
{
	struct exchange exchange = { message_of(http_request(page)) };
	size_t room = LONGEST_HEADER + strlen(body), size = 0;
	char *reply = allocated(calloc(room + 1, 1)), *end;

	message_send(connection, exchange.request);
	do {
		size += service_receive(connection, reply + size, room - size);
		end = strstr(reply, "\r\n\r\n");
		if (end && strncmp(reply, SUCCESS, strlen(SUCCESS)) != 0)
			die("the server has answered '%.*s'", (int)strcspn(reply, "\r"), reply);
	} while (!end || strlen(end + 4) < strlen(body));
	if (strcmp(end + 4, body) != 0)
		die("page %d has come back changed", page);
	exchange.reply = message_of(reply);
	exchange.varies = allocated(calloc(size, sizeof(*exchange.varies)));
	let_vary(&exchange, "\r\nDate: ");
	/* civetweb's threads share gmtime()'s result, so even natively this can be today. */
	let_vary(&exchange, "\r\nLast-Modified: ");
	return exchange;
}

void http_populate(struct instance *instance, int connection)
{
	for (int page = 0; page < DIALOGUE_LENGTH; page++)
		instance->dialogue.exchanges[page] =
			ask_for(connection, page, sample_text(instance->workload->size, page));
}

void http_populate_fixed(struct instance *instance, int connection)
{
	struct exchange exchange = ask_for(connection, 0, sample_text(instance->workload->size, 0));

	for (int page = 0; page < DIALOGUE_LENGTH; page++)
		instance->dialogue.exchanges[page] = exchange;
}
