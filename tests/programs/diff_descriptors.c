// SPDX-License-Identifier: MIT
/* Descriptors: their numbers, their locks, and what travels with them. */
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>

#include "diff_blockers.h"

#define CLOSE_RANGE_UNSHARE (1U << 1)
#define NUMBERS 1024

SCENARIO(each_new_descriptor_gets_the_lowest_number)
{
	int fds[2];

	SHOW(create("file"));
	prove_forwarding();
	SHOW(dup(0));
	SHOW(socket(AF_UNIX, SOCK_DGRAM, 0));
	SHOW(close(4));
	SHOW(pipe(fds));
	say("%d %d", fds[0], fds[1]);
	SHOW(close(0));
	SHOW(open("/proc/self/status", O_RDONLY));
	SHOW(open("missing", O_RDONLY));
	SHOW(fcntl(3, F_DUPFD, 100));
	SHOW(eventfd(0, 0));
	prove_forwarding();
}

SCENARIO(no_number_is_open_that_the_program_did_not_open)
{
	struct pollfd polled[NUMBERS];
	int listed = 0;
	DIR *list;

	prove_forwarding();
	for (int fd = 0; fd < NUMBERS; fd++)
		polled[fd] = (struct pollfd){ .fd = fd };
	MUST(poll(polled, NUMBERS, 0));
	for (int fd = 3; fd < NUMBERS; fd++)
		if (polled[fd].revents != POLLNVAL)
			say("%d is open", fd);
	list = opendir("/proc/self/fd");
	ASSURE(list);
	while (readdir(list))
		listed++;
	SHOW(listed);
	prove_forwarding();
}

/* A child starts without a ring, and unshare() leaves a ring without workers. */
SCENARIO(forwarding_starts_and_goes_on_in_a_full_table)
{
	struct rlimit limit = { 64, 64 };
	int last = 0;
	pid_t child;

	prove_forwarding();
	MUST(setrlimit(RLIMIT_NOFILE, &limit));
	MUST(memsc_trap(__NR_close_range, 3, ~0U, 0));
	for (int fd; (fd = dup(0)) >= 0;)
		last = fd;
	SHOW(last);
	IN_CHILD(child) {
		SHOW(dup(0));
		MUST(unshare(CLONE_FS));
		SHOW(dup(0));
		MUST(close(last) | close(last - 1));
		prove_forwarding();
	}
	show_end(child);
}

static void close_by_number(void)
{
	for (int fd = 3; fd < NUMBERS + 2; fd++)
		close(fd);
}

static void close_by_range(void)
{
	SHOW(syscall(SYS_close_range, 3, ~0U, 0));
}

static void close_unshared(void)
{
	SHOW(syscall(SYS_close_range, 3, ~0U, CLOSE_RANGE_UNSHARE));
}

/* As glibc's closefrom() does without close_range, until it finds nothing. */
static void close_by_listing(void)
{
	for (bool found = true; found;) {
		DIR *list = opendir("/proc/self/fd");
		struct dirent *entry;

		ASSURE(list);
		found = false;
		while ((entry = readdir(list))) {
			if (atoi(entry->d_name) > 2 && atoi(entry->d_name) != dirfd(list)) {
				close(atoi(entry->d_name));
				found = true;
			}
		}
		closedir(list);
	}
}

static void close_past_the_library(void)
{
	SHOW(memsc_trap(__NR_close_range, 3, ~0U, 0));
}

/* Without root, the device could not be opened again. */
SCENARIO(forwarding_survives_closing_every_descriptor)
{
	static void (*const ways[])(void) = { close_by_number, close_by_range, close_unshared,
					      close_by_listing, close_past_the_library };
	struct rlimit limit = { 2048, 2048 };
	pid_t child;

	MUST(setrlimit(RLIMIT_NOFILE, &limit));
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
	MUST(prctl(PR_SET_DUMPABLE, 1));
	for (size_t way = 0; way < COUNT(ways); way++) {
		MUST(dup2(0, 1020));
		MUST(dup2(0, 1025));
		ways[way]();
		SHOW(close(1020));
		SHOW(close(1025));
		IN_CHILD(child)
			prove_forwarding();
		show_end(child);
	}
}

static void show_locks_from_outside(void)
{
	struct flock lock = { .l_type = F_WRLCK };
	pid_t child;

	IN_CHILD(child) {
		int fd = MUST(open("file", O_RDWR));

		MUST(fcntl(fd, F_GETLK, &lock));
		say("type %d, length %ld, the parent's: %d", lock.l_type, (long)lock.l_len,
		    lock.l_pid == getppid());
		SHOW(flock(fd, LOCK_SH | LOCK_NB));
		prove_forwarding();
	}
	show_end(child);
}

SCENARIO(locks_belong_to_the_process_or_the_open_file)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = 10 };
	int fd = create("file");

	prove_forwarding();
	SHOW(fcntl(fd, F_SETLK, &lock));
	SHOW(flock(fd, LOCK_EX));
	show_locks_from_outside();
	/* This ends the workers, whose exit must release nothing. */
	MUST(unshare(CLONE_VM));
	show_locks_from_outside();
	SHOW(close(dup(fd)));
	show_locks_from_outside();
	SHOW(close(fd));
	show_locks_from_outside();
}

SCENARIO(a_deadlock_between_record_locks_is_found)
{
	struct flock first = { .l_type = F_WRLCK, .l_len = 1 }, second = first;
	int fd = create("file");
	pid_t child;

	second.l_start = 1;
	MUST(fcntl(fd, F_SETLK, &first));
	IN_CHILD(child) {
		MUST(fcntl(fd, F_SETLK, &second));
		SHOW(fcntl(fd, F_SETLKW, &first));
	}
	await_blocked(child, "fcntl_setlk");
	SHOW(fcntl(fd, F_SETLKW, &second));
	prove_forwarding();
	close(fd);
	show_end(child);
}

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

static void show_credentials(const struct ucred *sender, pid_t expected)
{
	say("the right process: %d, as %d:%d", sender->pid == expected, sender->uid, sender->gid);
}

static void send_file(int socket_fd, int fd)
{
	struct iovec data = { "x", 1 };
	union control control = { .header = {
					  .cmsg_len = CMSG_LEN(sizeof(fd)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS,
				  } };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_SPACE(sizeof(fd)) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	SHOW(sendmsg(socket_fd, &message, 0));
}

static void receive_file(int socket_fd, pid_t sender)
{
	struct iovec data = { bytes, 1 };
	union control control;
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = (void *)(control.space + CMSG_SPACE(sizeof(struct ucred)));
	struct ucred credentials;
	int fd;

	SHOW(recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC));
	ASSURE(control.header.cmsg_type == SCM_CREDENTIALS);
	memcpy(&credentials, CMSG_DATA(&control.header), sizeof(credentials));
	show_credentials(&credentials, sender);
	ASSURE(rights->cmsg_type == SCM_RIGHTS);
	memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
	SHOW(fd);
	SHOW(fcntl(fd, F_GETFD));
	say("%s", read_text(fd, bytes, sizeof(bytes)));
}

SCENARIO(descriptors_and_credentials_cross_a_socket)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	int on = 1, server;
	pid_t client;

	make_listener();
	MUST(setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)));
	MUST(chmod(".", 0755));
	MUST(chmod(address.sun_path, 0777));
	IN_CHILD(client) {
		int fd = create("file"), counters = open_own_counters();

		MUST(write(fd, "contents", 8));
		MUST(setgid(2));
		MUST(setuid(1));
		prove_forwarding_with(counters);
		connect_client();
		send_file(ends[1], fd);
	}
	show_end(client);
	prove_forwarding();
	server = SHOW(call_accept());
	MUST(getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &size));
	show_credentials(&peer, client);
	receive_file(server, client);
}

/* The kernel finishes a close on the way back to user mode. */
SCENARIO(a_closed_file_is_no_longer_busy)
{
	static const char script[] = "#!/bin/sh\nexit 6\n";
	pid_t child;
	int fd;

	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mkdir("mount", 0700));
	for (int i = 0; i < 3; i++) {
		MUST(mount("none", "mount", "tmpfs", 0, NULL));
		IN_CHILD(child) {
			prove_forwarding();
			fd = MUST(open("mount/run", O_WRONLY | O_CREAT, 0700));
			MUST(write(fd, script, strlen(script)));
			SHOW(execl("mount/run", "run", NULL));
			close(fd);
			SHOW(execl("mount/run", "run", NULL));
		}
		show_end(child);
		prove_forwarding();
		close(create("mount/file"));
		SHOW(umount("mount"));
	}
	MUST(pipe2(ends, O_NONBLOCK));
	close(ends[1]);
	SHOW(call_read());
}

static bool names_this_thread(const char *link)
{
	const char *slash = strrchr(link, '/');

	/* Under the scheduler, the C library's id is not the kernel's. */
	return slash && atoi(slash + 1) == memsc_trap(__NR_gettid);
}

static void *look_at_itself(void *unused UNUSED)
{
	int proc = MUST(open("/proc", O_RDONLY));
	struct stat by_link, by_number;
	char text[64] = "";

	prove_forwarding();
	MUST(prctl(PR_SET_NAME, "the caller"));
	MUST(readlink("/proc/thread-self", text, sizeof(text) - 1));
	SHOW(names_this_thread(text));
	memset(text, 0, sizeof(text));
	MUST(readlinkat(proc, "thread-self", text, sizeof(text) - 1));
	SHOW(names_this_thread(text));
	MUST(stat("/proc//./thread-self/", &by_link));
	MUST(fstatat(proc, text, &by_number, 0));
	SHOW(by_link.st_ino == by_number.st_ino);

	say("%s", read_path("/proc/thread-self/comm", text, sizeof(text)));
	MUST(symlink("/proc/thread-self/comm", "disguise"));
	say("%s", read_path("disguise", text, sizeof(text)));
	SHOW(write(MUST(open("disguise", O_WRONLY)), "renamed", 7));
	MUST(prctl(PR_GET_NAME, text));
	say("%s", text);
	prove_forwarding();
	return NULL;
}

SCENARIO(thread_self_is_the_calling_thread)
{
	join(start_thread(look_at_itself, NULL));
}

SCENARIO(signalfd_reads_the_callers_own_signals)
{
	struct signalfd_siginfo info = { 0 };
	sigset_t set;
	int fd;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	set_blocked(SIGUSR1, true);
	fd = MUST(signalfd(-1, &set, SFD_NONBLOCK));
	prove_forwarding();
	MUST(raise(SIGUSR1));
	SHOW(read(fd, &info, sizeof(info)));
	SHOW(info.ssi_signo);
	SHOW(read(fd, &info, sizeof(info)));
}

SCENARIO(bad_arguments_give_the_same_errors)
{
	int fd = create("file");

	prove_forwarding();
	SHOW(syscall(SYS_write, fd, 8, 1));
	SHOW(OLD_OR_NEW(syscall(SYS_open, 8, O_RDONLY), syscall(SYS_openat, AT_FDCWD, 8, 0)));
	SHOW(OLD_OR_NEW(syscall(SYS_readlink, 8, bytes, 8),
			syscall(SYS_readlinkat, AT_FDCWD, 8, bytes, 8)));
	SHOW(syscall(SYS_execve, 8, NULL, NULL));
	SHOW(syscall(SYS_fstat, fd, NULL));
	SHOW(syscall(SYS_clone3, 8, 64));
	SHOW(syscall(SYS_write, (1L << 32) + fd, "x", 1));
	SHOW(syscall(SYS_fcntl, fd, 12345));
	SHOW(syscall(SYS_close, -1));
	SHOW(syscall(SYS_getppid + 0x10000));
	SHOW(syscall(-1));
	prove_forwarding();
}
