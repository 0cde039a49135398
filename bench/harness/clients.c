// SPDX-License-Identifier: MIT
/* The other side of a service: its port, connections to it, and load generators. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "layout.h"
#include "service.h"

#define LONGEST_TEXT 16384

static struct sockaddr_in address;

const char *service_port(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);

	address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	/* The option comes after bind(), which would else pick a port that others share. */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) ||
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    getsockname(fd, (struct sockaddr *)&address, &size))
		die_errno("cannot reserve a port on the loopback address");
	return format("%d", ntohs(address.sin_port));
}

int service_connect(struct service *service)
{
	for (int64_t since = bench_now();; service_pause(service, since, "listen")) {
		struct timeval patience = { SERVICE_PATIENCE_S };
		int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
		    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
			die_errno("cannot make a TCP socket");
		if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
			return fd;
		if (errno != ECONNREFUSED)
			die_errno("cannot connect to %s", service->argv[0]);
		close(fd);
	}
}

void service_prepare_tool(void)
{
	setenv("LD_LIBRARY_PATH", layout_path(SERVICE_TOOL("lib/x86_64-linux-gnu")), 1);
	setenv("LUA_PATH", layout_path(SERVICE_TOOL("share/luajit-2.1.0-beta3/?.lua")), 1);
}

pid_t service_start_tool(struct service *service, const char *const *argv, const char *output)
{
	char *root = layout_path(SERVICE_TOOL("bin")), *path = format("%s/%s", root, argv[0]);
	pid_t tool;

	if (access(path, X_OK))
		trial_skip(service->trial, "%s is missing; make bench fetches it", argv[0]);
	tool = bench_fork();
	if (!tool) {
		int fd = open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

		if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0)
			die_errno("cannot create %s", output);
		service_prepare_tool();
		execv(path, (char *const *)argv);
		die_errno("cannot run %s", path);
	}
	free(path);
	free(root);
	return tool;
}

const char *service_ask(int connection, const char *request, const char *end)
{
	static char answer[LONGEST_TEXT];
	size_t length = strlen(request), used = 0;

	bench_expect("send", send(connection, request, length, MSG_NOSIGNAL), (long)length);
	do {
		ssize_t size = recv(connection, answer + used, sizeof(answer) - 1 - used, 0);

		if (size <= 0)
			die("the server has not answered '%.*s'", (int)strcspn(request, "\r"),
			    request);
		used += size;
		answer[used] = '\0';
	} while (!strstr(answer, end));
	return answer;
}

long service_statistic(const char *answer, const char *label)
{
	const char *field = strstr(answer, label);

	if (!field)
		die("the server's statistics have no '%s'", label);
	return strtol(field + strlen(label), NULL, 10);
}

pid_t service_start_probe(struct service *service, const char *request, const char *end)
{
	int connection = service_connect(service);
	pid_t probe = bench_fork();

	if (probe)
		return probe;
	while (!service->board->over) {
		int64_t began = scoreboard_now();

		service_ask(connection, request, end);
		scoreboard_end(service->board, began);
	}
	_exit(0);
}

const char *service_field(const char *path, const char *label)
{
	static char text[LONGEST_TEXT];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
	char *field;

	if (size < 0)
		die_errno("cannot read %s", path);
	close(fd);
	text[size] = '\0';
	field = strstr(text, label);
	if (!field)
		return NULL;
	field += strlen(label);
	field[strcspn(field, "\n")] = '\0';
	return field;
}

void service_kill(pid_t process)
{
	if (kill(process, SIGKILL) || waitpid(process, NULL, 0) < 0)
		die_errno("cannot end process %d", process);
}
