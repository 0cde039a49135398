// SPDX-License-Identifier: MIT
/* A domain's first process: it starts and ends servers for the supervisor, and takes the doorbell. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "boot.h"
#include "client.h"
#include "polling.h"
#include "protocol.h"
#include "serve.h"
#include "servers.h"

#define MAX_FILES (1 << 20)

enum {
	CHILDREN,
	CONTROL,
	DOORBELL,
	SOURCES
};

static struct domain_board *const board = (struct domain_board *)DOMAIN_ADDRESS;
static struct pollfd sources[SOURCES];

static void tell(int kind, unsigned int channel)
{
	struct domain_message message = { .kind = kind, .channel = channel };

	if (write(sources[CONTROL].fd, &message, sizeof(message)) != sizeof(message))
		err(1, "cannot reach the supervisor");
}

static void report_gone(unsigned int index)
{
	__atomic_store_n(&domain_channel(board, index)->gone, 1, __ATOMIC_SEQ_CST);
	serve_interrupt_client(index);
}

static void reap(void)
{
	struct signalfd_siginfo info;
	pid_t pid;

	if (read(sources[CHILDREN].fd, &info, sizeof(info)) < 0)
		err(1, "cannot read a signal");
	while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0) {
		bool asked;
		unsigned int index = server_reaped(pid, &asked);

		if (!index)
			continue;
		board->pids[index].server = 0;
		polling_replace(index);
		if (asked)
			tell(DOMAIN_ENDED, index);
		else
			report_gone(index);
	}
}

static void stop(void)
{
	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		;
	sync();
	if (umount(BOOT_DISK))
		err(1, "cannot unmount the disk");
	tell(DOMAIN_STOPPED, 0);
	for (;;)
		pause();
}

static void obey(void)
{
	struct domain_message message;

	for (size_t have = 0; have < sizeof(message);) {
		ssize_t got =
			read(sources[CONTROL].fd, (char *)&message + have, sizeof(message) - have);

		if (got <= 0)
			errx(1, "the supervisor has gone");
		have += got;
	}
	switch (message.kind) {
	case DOMAIN_OPEN:
		if (server_start(message.channel, message.generation, 0, serve_new_client))
			report_gone(message.channel);
		break;
	case DOMAIN_END:
		if (server_end(message.channel, message.generation))
			tell(DOMAIN_ENDED, message.channel);
		break;
	case DOMAIN_STOP:
		stop();
		break;
	default:
		tell(DOMAIN_READY, 0);
	}
}

static void answer_doorbell(void)
{
	char rings[512];

	if (read(sources[DOORBELL].fd, rings, sizeof(rings)) < 0)
		err(1, "cannot read the doorbell");
	polling_scan_board();
	for (int word = 0; word < DOMAIN_SLOTS / 64; word++) {
		__u64 bits = __atomic_exchange_n(&board->canceled[word], 0, __ATOMIC_SEQ_CST);

		for (; bits; bits &= bits - 1) {
			unsigned int index = word * 64 + __builtin_ctzll(bits);
			const struct memsc_entry *entry = &domain_channel(board, index)->entry;

			if (memsc_entry_state(entry) == MEMSC_POSTED && entry->cancel)
				server_interrupt(index);
		}
	}
}

static int watch_children(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, 0);
}

int main(void)
{
	static void (*const handlers[SOURCES])(void) = { reap, obey, answer_doorbell };

	program_invocation_short_name = "domain";
	boot_system();
	boot_disk();
	boot_network();
	serve_interrupt_register = boot_shared_memory();
	servers_init();
	sources[CHILDREN] = (struct pollfd){ watch_children(), POLLIN, 0 };
	sources[CONTROL] = (struct pollfd){ boot_port(1), POLLIN, 0 };
	sources[DOORBELL] = (struct pollfd){ boot_port(2), POLLIN, 0 };
	/* The clients' own limits apply to their stand-ins. */
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_FILES, MAX_FILES });
	setrlimit(RLIMIT_NPROC, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	/* However busy the servers are, init must answer the supervisor and the doorbell. */
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 });
	tell(DOMAIN_READY, 0);

	for (;;) {
		if (poll(sources, SOURCES, -1) < 0)
			err(1, "cannot poll");
		for (int source = 0; source < SOURCES; source++)
			if (sources[source].revents)
				handlers[source]();
	}
}
