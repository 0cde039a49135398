// SPDX-License-Identifier: MIT
/*
 * Serves the files below a directory over HTTP, on the loopback address, from one thread. It answers
 * one GET on each connection, and drops one that is idle for too long. Port 0 picks a free one.
 *
 * One multishot call accepts all connections, and one for each receives into the ring's pool of
 * buffers. So a connection has no buffer until it sends something.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <memsc_typed.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>

#define CLIENTS 256
#define BUFFERS 32
#define MAX_REQUEST 4096
#define CHUNK (64 * 1024)

/* A handle is 0 while its call is not in flight. */
struct client {
	LIST_ENTRY(client) link;
	memsc_idx receive;
	memsc_idx step; /* of the response; @next takes its result */
	void (*next)(struct client *client, long result);
	int socket, file, idle_seconds;
	struct stat status;
	off_t sent;
	size_t length;
	char *text; /* the request, then the response's head */
};

static LIST_HEAD(, client) clients;
static int client_count, root, listener, idle_limit = 30;
static struct memsc_ring *ring;
static memsc_idx accepting, ticking;
static bool accept_failed;

static memsc_idx posted(memsc_idx call, struct client *client)
{
	if (memsc_ring_set_user(ring, call, (uintptr_t)client) < 0)
		errx(1, "cannot post a call: %s", strerror((int)-call));
	return call;
}

static void then(struct client *client, void (*next)(struct client *, long), memsc_idx call)
{
	client->step = posted(call, client);
	client->next = next;
	client->idle_seconds = 0;
}

static void forget(struct client *client)
{
	posted(memsc_close(ring, client->socket), NULL);
	if (client->file >= 0)
		posted(memsc_close(ring, client->file), NULL);
	LIST_REMOVE(client, link);
	client_count--;
	free(client->text);
	free(client);
}

static void finished(struct client *client, long result)
{
	(void)client;
	(void)result;
}

static void send_body(struct client *client, long result)
{
	off_t left = client->status.st_size - client->sent;

	if (result <= 0 || !left) /* This also ends the receive. */
		then(client, finished, memsc_shutdown(ring, client->socket, SHUT_RDWR));
	else
		then(client, send_body,
		     memsc_sendfile(ring, client->socket, client->file, &client->sent,
				    left < CHUNK ? left : CHUNK));
}

static void send_head(struct client *client, const char *status, off_t size)
{
	int length = snprintf(client->text, MAX_REQUEST,
			      "HTTP/1.1 %s\r\nContent-Length: %lld\r\nConnection: close\r\n\r\n",
			      status, (long long)size);

	client->status.st_size = size;
	then(client, send_body,
	     memsc_send(ring, client->socket, client->text, length, size ? MSG_MORE : 0));
}

static void examined(struct client *client, long result)
{
	if (result == -EMFILE || result == -ENFILE)
		send_head(client, "503 Service Unavailable", 0);
	else if (result < 0 || !S_ISREG(client->status.st_mode))
		send_head(client, "404 Not Found", 0);
	else
		send_head(client, "200 OK", client->status.st_size);
}

static void opened(struct client *client, long result)
{
	client->file = (int)result;
	if (result < 0)
		examined(client, result);
	else
		then(client, examined, memsc_fstat(ring, client->file, &client->status));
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

	if (strncmp(client->text, "GET /", strlen("GET /")) != 0)
		send_head(client, "501 Not Implemented", 0);
	else if (!decode(path))
		send_head(client, "400 Bad Request", 0);
	else
		then(client, opened,
		     memsc_openat2(ring, root, *path ? path : "index.html", &how, sizeof(how)));
}

static void extend_request(struct client *client, const char *bytes, size_t size)
{
	size_t room = MAX_REQUEST - 1 - client->length;

	if (!client->text)
		client->text = calloc(1, MAX_REQUEST);
	if (!client->text)
		err(1, "cannot keep a request");
	memcpy(client->text + client->length, bytes, size < room ? size : room);
	client->length += size;
	client->idle_seconds = 0;
	if (strstr(client->text, "\r\n\r\n") || strstr(client->text, "\n\n"))
		open_file(client);
	else if (size >= room)
		send_head(client, "431 Request Header Fields Too Large", 0);
}

static void received(struct client *client, long result)
{
	char *buffer;

	if (result <= 0) {
		client->receive = 0;
		return;
	}
	buffer = memsc_ring_buffer(ring, client->receive);
	if (!client->next) /* The response has not begun. */
		extend_request(client, buffer, result);
	memsc_ring_release_buffer(ring, buffer);
}

static void accepted(long result)
{
	struct client *client;

	if (result < 0) {
		/* Unless it was cancelled, most likely no descriptor is left: wait for a tick. */
		accept_failed = result != -ECANCELED;
		accepting = 0;
		return;
	}
	client = calloc(1, sizeof(*client));
	if (!client)
		err(1, "cannot keep a client");
	client->socket = (int)result;
	client->file = -1;
	client->receive = posted(memsc_recv_multishot(ring, client->socket), client);
	LIST_INSERT_HEAD(&clients, client, link);
	if (++client_count >= CLIENTS)
		memsc_ring_cancel_async(ring, accepting);
}

static void tick(void)
{
	static const struct timespec second = { .tv_sec = 1 };

	for (struct client *client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, link))
		if (++client->idle_seconds > idle_limit)
			memsc_ring_cancel_async(ring,
						client->step ? client->step : client->receive);
	accept_failed = false;
	ticking = posted(memsc_nanosleep(ring, &second, NULL), NULL);
}

static void dispatch(const struct memsc_completion *done)
{
	struct client *client = (struct client *)(uintptr_t)done->user;

	if (done->idx == accepting) {
		accepted(done->result);
	} else if (done->idx == ticking) {
		tick();
	} else if (client) {
		if (done->idx == client->receive) {
			received(client, done->result);
		} else {
			client->step = 0;
			client->next(client, done->result);
		}
		if (!client->receive && !client->step)
			forget(client);
	}
}

static int number(const char *text, const char *name, int max)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > max)
		errx(2, "%s must be a number from 0 to %d, not '%s'", name, max, text);
	return (int)value;
}

static void start_listening(int port)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);

	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "cannot listen on port %d", port);
	printf("http://127.0.0.1:%d/\n", ntohs(address.sin_port));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static char pool[BUFFERS][MAX_REQUEST];
	struct memsc_completion done[64];
	int count, error;

	if (argc != 3 && argc != 4)
		errx(2, "usage: httpd DIRECTORY PORT [IDLE-SECONDS]");
	if (argc == 4)
		idle_limit = number(argv[3], "the idle time", 86400);
	/* A client takes three places, or two for its closes once it has gone. */
	error = memsc_ring_create(&ring, 6 * CLIENTS, MEMSC_BACKEND_AUTO);
	if (!error)
		error = memsc_ring_set_buffers(ring, pool, sizeof(*pool), BUFFERS);
	if (error)
		errx(1, "cannot make a ring: %s", strerror(-error));
	root = open(argv[1], O_PATH | O_DIRECTORY);
	if (root < 0)
		err(1, "%s", argv[1]);
	signal(SIGPIPE, SIG_IGN);
	start_listening(number(argv[2], "the port", 65535));

	tick();
	do {
		if (!accepting && !accept_failed && client_count < CLIENTS)
			accepting =
				posted(memsc_accept_multishot(ring, listener, SOCK_CLOEXEC), NULL);
		/* This also submits what has been prepared. */
		count = memsc_ring_reap(ring, done, 64, MEMSC_FOREVER);
		for (int i = 0; i < count; i++)
			dispatch(&done[i]);
	} while (count > 0);
	return 1;
}
