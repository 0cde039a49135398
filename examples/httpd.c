// SPDX-License-Identifier: MIT
/*
 * Serves the files below a directory over HTTP, on the loopback address, from one thread that
 * makes no trap while it is busy. It answers one GET on each connection. Port 0 picks a free one.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <memsc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define CLIENTS 256
#define TIMEOUT_NS (30 * 1000000000L)
#define CHUNK (64 * 1024L)

/* Each client has one call or chain in flight, and @next takes its result. */
static struct client {
	void (*next)(struct client *client, long result);
	long socket, file;
	struct stat status;
	off_t sent;
	size_t length;
	char text[4096]; /* the request, then the response's head */
} clients[CLIENTS];

static int root, listener;

static void then(struct client *client, void (*next)(struct client *, long), memsc_idx call)
{
	if (memsc_set_user(call, client - clients) < 0)
		errx(1, "cannot post a call: %s", strerror((int)-call));
	client->next = next;
}

static void accepted(struct client *client, long result);

static void accept_client(struct client *client, long unused)
{
	(void)unused;
	client->file = -1;
	client->sent = client->status.st_size = 0;
	client->length = 0;
	then(client, accepted, memsc_add_async(SYS_accept4, listener, NULL, NULL, SOCK_CLOEXEC));
}

static void hang_up(struct client *client)
{
	const struct memsc_step steps[] = {
		{ SYS_close, 0, { client->socket }, NULL },
		{ SYS_close, MEMSC_STEP_CLEANUP, { client->file }, NULL },
	};

	then(client, accept_client,
	     memsc_add_chain(steps, client->file < 0 ? 1 : 2, MEMSC_FOREVER));
}

static void send_body(struct client *client, long result)
{
	long left = client->status.st_size - client->sent;

	if (result <= 0 || !left)
		hang_up(client);
	else
		then(client, send_body,
		     memsc_add_timed(TIMEOUT_NS, SYS_sendfile, client->socket, client->file,
				     &client->sent, left < CHUNK ? left : CHUNK));
}

static void send_head(struct client *client, const char *status, off_t size)
{
	long length = snprintf(client->text, sizeof(client->text),
			       "HTTP/1.1 %s\r\nContent-Length: %lld\r\nConnection: close\r\n\r\n",
			       status, (long long)size);

	client->status.st_size = size;
	then(client, send_body,
	     memsc_add_timed(TIMEOUT_NS, SYS_sendto, client->socket, client->text, length,
			     size ? MSG_MORE : 0, NULL, 0));
}

static void opened(struct client *client, long result)
{
	if (result < 0 || !S_ISREG(client->status.st_mode))
		send_head(client, "404 Not Found", 0);
	else
		send_head(client, "200 OK", client->status.st_size);
}

/* Decodes a request's target in place. False if it is malformed. */
static bool decode(char *path)
{
	const char *from = path;

	for (; !strchr(" ?\r\n", *from); from++, path++) {
		*path = *from;
		if (*from != '%')
			continue;
		if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
			return false;
		*path = (char)strtol((char[]){ from[1], from[2], 0 }, NULL, 16);
		from += 2;
		if (!*path)
			return false;
	}
	*path = 0;
	return true;
}

static void open_file(struct client *client)
{
	/* The kernel keeps the path below the root, whatever dots and links it has. */
	static const struct open_how how = { .flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
					     .resolve = RESOLVE_BENEATH };
	char *path = client->text + strlen("GET /");
	struct memsc_step steps[] = {
		{ SYS_openat2, 0, { root, (long)path, (long)&how, sizeof(how) }, &client->file },
		{ SYS_fstat, MEMSC_STEP_REF(0), { 0, (long)&client->status }, NULL },
	};

	if (strncmp(client->text, "GET /", strlen("GET /")) != 0) {
		send_head(client, "501 Not Implemented", 0);
	} else if (!decode(path)) {
		send_head(client, "400 Bad Request", 0);
	} else {
		if (!*path)
			steps[0].args[1] = (long)"index.html";
		then(client, opened, memsc_add_chain(steps, 2, MEMSC_FOREVER));
	}
}

static void received(struct client *client, long result);

static void receive(struct client *client)
{
	then(client, received,
	     memsc_add_timed(TIMEOUT_NS, SYS_read, client->socket, client->text + client->length,
			     sizeof(client->text) - 1 - client->length));
}

static void received(struct client *client, long result)
{
	if (result <= 0) {
		hang_up(client);
		return;
	}
	client->length += result;
	client->text[client->length] = 0;
	if (strstr(client->text, "\r\n\r\n") || strstr(client->text, "\n\n"))
		open_file(client);
	else if (client->length == sizeof(client->text) - 1)
		send_head(client, "431 Request Header Fields Too Large", 0);
	else
		receive(client);
}

static void accepted(struct client *client, long result)
{
	static const struct timespec pause = { .tv_nsec = 100000000 };

	client->socket = result;
	if (result >= 0)
		receive(client);
	else /* Most likely there are no descriptors left: try again in 100 ms. */
		then(client, accept_client, memsc_add_async(SYS_nanosleep, &pause, NULL));
}

static void start_listening(const char *port)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);
	char *end;
	long number = strtol(port, &end, 10);

	if (end == port || *end || number < 0 || number > 65535)
		errx(2, "the port must be a number from 0 to 65535, not '%s'", port);
	address.sin_port = htons(number);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "cannot listen on port %s", port);
	printf("http://127.0.0.1:%d/\n", ntohs(address.sin_port));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct memsc_completion done[64];
	int count, error = memsc_reserve(2 * CLIENTS);

	if (argc != 3)
		errx(2, "usage: httpd DIRECTORY PORT");
	if (error)
		errx(1, "cannot make a ring: %s", strerror(-error));
	root = open(argv[1], O_PATH | O_DIRECTORY);
	if (root < 0)
		err(1, "%s", argv[1]);
	signal(SIGPIPE, SIG_IGN);
	start_listening(argv[2]);

	for (int i = 0; i < CLIENTS; i++)
		accept_client(&clients[i], 0);
	while ((count = memsc_reap(done, 64, MEMSC_FOREVER)) > 0)
		for (int i = 0; i < count; i++)
			clients[done[i].user].next(&clients[done[i].user], done[i].result);
	return 1;
}
