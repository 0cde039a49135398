// SPDX-License-Identifier: MIT
/* Scenarios that must give the same output in a domain's mount as in a local directory. */
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "diff_scenario.h"

#define KEPT_FD 20
#define CLOSED_FD 21

extern char **environ;

static void show_file(const char *path)
{
	char text[64];

	say("%s: '%s'", path, read_path(path, text, sizeof(text)));
}

SCENARIO(duplicates_and_children_share_an_offset)
{
	int fd = SHOW(create("a")), copy = SHOW(dup(fd)), ends[2];
	pid_t child;

	SHOW(write(fd, "1", 1));
	SHOW(write(copy, "2", 1));
	IN_CHILD(child) {
		SHOW(write(fd, "3", 1));
		SHOW(close(fd));
	}
	show_end(child);
	SHOW(close(copy));
	SHOW(write(copy, "x", 1));
	SHOW(write(fd, "4", 1));
	MUST(pipe(ends));
	SHOW(dup2(fd, ends[1]));
	SHOW(read(ends[0], &copy, 1));
	SHOW(write(ends[1], "5", 1));
	SHOW(dup2(ends[0], fd));
	SHOW(lseek(fd, 0, SEEK_CUR));
	show_file("a");
}

SEQUEL(use_what_is_left)
{
	SHOW(write(KEPT_FD, "kept", 4));
	SHOW(write(CLOSED_FD, "x", 1));
	SHOW(flock(MUST(open("../closed", O_RDONLY)), LOCK_EX | LOCK_NB));
	show_file("../kept");
}

SCENARIO(exec_keeps_the_directory_and_all_but_close_on_exec_files)
{
	int fd = create("closed");

	MUST(flock(fd, LOCK_EX));
	MUST(dup3(fd, CLOSED_FD, O_CLOEXEC));
	MUST(close(fd));
	MUST(dup2(create("kept"), KEPT_FD));
	MUST(mkdir("d", 0700));
	MUST(chdir("d"));
	MUST(execle(program, program, "then_use_what_is_left", NULL, (char *[]){ NULL }));
}

SCENARIO(a_spawned_child_changes_only_its_own_files)
{
	char *words[] = { "sh", "-c", "echo -n child; echo -n here >b", NULL };
	posix_spawn_file_actions_t actions;
	int fd = create("own");
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addclose(&actions, fd);
	posix_spawn_file_actions_addopen(&actions, 1, "a", O_WRONLY | O_CREAT, 0600);
	SHOW(posix_spawnp(&child, "sh", &actions, NULL, words, environ));
	show_end(child);
	SHOW(posix_spawn(&child, "/nonexistent", &actions, NULL, words, environ));
	child = vfork();
	if (!child)
		_exit(close(fd) || chdir("/"));
	show_end(child);
	SHOW(write(fd, "parent", 6));
	show_file("a");
	show_file("b");
	show_file("own");
}

SCENARIO(paths_lead_in_and_out_of_the_directory)
{
	char here[256], path[512], *last;
	int directory = MUST(open(".", O_RDONLY));
	struct stat status;

	ASSURE(getcwd(here, sizeof(here)));
	last = strrchr(here, '/');
	say("%s", last);
	MUST(write(create("a"), "text", 4));
	snprintf(path, sizeof(path), "%s/a", here);
	MUST(symlink(path, "absolute"));
	show_file("absolute");
	SHOW(fstatat(directory, "../../../../../../../../../../etc/passwd", &status, 0));
	SHOW(chdir("../../../../../../../../../.."));
	show_file("a");
	SHOW(stat(path + 1, &status) ?: status.st_size);
	SHOW(fchdir(directory));
	snprintf(path, sizeof(path), "/proc/self/fd/%d/a", directory);
	SHOW(stat(path, &status) ?: status.st_size);
	SHOW(rename("a", "/dev/shm/a"));
	SHOW(rename("a", "b"));
	show_file("b");
}

SCENARIO(the_links_in_proc_lead_to_the_directory_and_its_files)
{
	char here[256], path[512], text[512];
	int fd;

	MUST(mkdir("d", 0700));
	MUST(chdir("d"));
	ASSURE(getcwd(here, sizeof(here)));
	fd = create("/proc/self/cwd/a");
	MUST(write(fd, "text", 4));
	show_file("a");
	show_file("/proc/thread-self/cwd/../d/a");
	SHOW(readlink("/proc/self/cwd", text, sizeof(text)) - (long)strlen(here));
	SHOW(access("/proc/self/cwd/../../../../../../../../../../etc/passwd", F_OK));
	snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%d", getpid(), getpid(), fd);
	say("%s", read_path(path, text, sizeof(text)));
	SHOW(readlink(path, text, sizeof(text)) - (long)strlen(here));
	snprintf(path, sizeof(path), "/proc/self/root%s/a", here);
	SHOW(access(path, F_OK));
}

SCENARIO(any_spelling_leads_to_the_links_in_proc)
{
	int proc = MUST(open("/proc/self/fd", O_RDONLY)), fd;
	char path[64], text[512];
	struct stat status;

	MUST(mkdir("d", 0700));
	MUST(chdir("d"));
	fd = create("/proc/./self/fd/../cwd/a");
	MUST(write(fd, "text", 4));
	show_file("a");
	snprintf(path, sizeof(path), "%d", fd);
	SHOW(fstatat(proc, path, &status, 0) ?: status.st_size);
	SHOW(fstatat(proc, "../cwd/a", &status, 0) ?: status.st_size);
	SHOW(text[MUST(readlinkat(proc, path, text, sizeof(text))) - 1]);
	snprintf(path, sizeof(path), "/dev/../dev/fd/%d", fd);
	say("%s", read_path(path, text, sizeof(text)));
}

SCENARIO(local_links_lead_into_the_directory)
{
	char here[256], outside[] = "/dev/shm/links-XXXXXX", path[512], text[64];
	struct stat status;
	int local;

	ASSURE(getcwd(here, sizeof(here)) && mkdtemp(outside));
	local = MUST(open(outside, O_RDONLY));
	MUST(symlinkat(here, local, "absolute"));
	snprintf(path, sizeof(path), "../../..%s/new", here);
	MUST(symlinkat(path, local, "dangling"));
	MUST(symlinkat("./dangling", local, "second"));
	MUST(symlinkat("loop", local, "loop"));

	SHOW(openat(local, "second", O_RDWR | O_CREAT | O_EXCL, 0600));
	SHOW(openat(local, "second", O_RDWR | O_NOFOLLOW));
	SHOW(mkdirat(local, "dangling/", 0700));
	SHOW(write(openat(local, "second", O_RDWR | O_CREAT, 0600), "text", 4));
	show_file("new");
	SHOW(mkdirat(local, "absolute/d", 0700));
	SHOW(renameat(AT_FDCWD, "new", local, "absolute/d/old"));
	SHOW(fstatat(local, "absolute", &status, AT_SYMLINK_NOFOLLOW) ?: S_ISLNK(status.st_mode));
	SHOW(fstatat(local, "absolute/", &status, AT_SYMLINK_NOFOLLOW) ?: S_ISDIR(status.st_mode));
	SHOW(readlinkat(local, "second", text, sizeof(text)));
	SHOW(faccessat(local, "loop/a", F_OK, 0));
	SHOW(faccessat(local, "absolute/../../../../../../../../../../etc/passwd", F_OK, 0));
	snprintf(path, sizeof(path), "%s/absolute/d", outside);
	SHOW(chdir(path));
	show_file("old");

	SHOW(unlinkat(local, "absolute", 0) ?: unlinkat(local, "dangling", 0));
	SHOW(unlinkat(local, "second", 0) ?: unlinkat(local, "loop", 0));
	SHOW(rmdir(outside));
}

SCENARIO(a_mapping_keeps_its_bytes_and_takes_no_write_that_would_be_lost)
{
	char *mapping;

	MUST(write(create("a"), "text", 4));
	mapping = mmap(NULL, 4, PROT_READ, MAP_SHARED, MUST(open("a", O_RDONLY)), 0);
	SHOW(madvise(mapping, 4, MADV_DONTNEED));
	say("%s", mapping);
	SHOW(mprotect(mapping, 4, PROT_READ | PROT_WRITE));
}

static int lock(int fd, int command, int type, pid_t *holder)
{
	struct flock range = { .l_type = type, .l_len = 10 };
	int result = fcntl(fd, command, &range);

	if (holder)
		*holder = range.l_type == F_UNLCK ? 0 : range.l_pid;
	return result;
}

SCENARIO(a_lock_ends_with_its_holder)
{
	int fd = create("a"), ready[2];
	pid_t child, holder;

	MUST(pipe(ready));
	IN_CHILD(child) {
		MUST(lock(fd, F_SETLK, F_WRLCK, NULL));
		MUST(flock(create("a"), LOCK_EX));
		post(ready);
		pause();
	}
	await(ready);
	SHOW(lock(fd, F_SETLK, F_WRLCK, NULL));
	SHOW(flock(fd, LOCK_SH | LOCK_NB));
	SHOW(lock(fd, F_GETLK, F_WRLCK, &holder) ?: holder == child);
	kill(child, SIGKILL);
	show_end(child);
	SHOW(flock(fd, LOCK_SH | LOCK_NB));
	SHOW(lock(fd, F_SETLK, F_WRLCK, NULL));
}

static void *wait_for_other_range(void *fd)
{
	fcntl((long)fd, F_SETLKW, &(struct flock){ .l_type = F_WRLCK, .l_start = 20, .l_len = 1 });
	return NULL;
}

SCENARIO(a_close_drops_the_locks_while_a_thread_waits_for_another)
{
	long fd = create("a");
	int ready[2], closed[2];
	pthread_t thread;
	pid_t child;

	MUST(pipe(ready));
	MUST(pipe(closed));
	MUST(lock(fd, F_SETLK, F_WRLCK, NULL));
	IN_CHILD(child) {
		wait_for_other_range((void *)fd);
		post(ready);
		await(closed);
		SHOW(lock(fd, F_SETLK, F_WRLCK, NULL));
	}
	await(ready);
	thread = start_thread(wait_for_other_range, (void *)fd);
	usleep(20000);
	SHOW(close(fd));
	post(closed);
	show_end(child);
	join(thread);
}

static int held;
static sigjmp_buf escape;

static void do_nothing(int signal UNUSED)
{
}

static void release(int signal UNUSED)
{
	MUST(flock(held, LOCK_UN));
}

static void jump_away(int signal UNUSED)
{
	siglongjmp(escape, 1);
}

static void tick(long microseconds)
{
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, microseconds }, { 0, microseconds } },
		       NULL));
}

SCENARIO(a_signal_interrupts_or_restarts_the_wait_for_a_lock)
{
	static int fd, jumps;

	fd = create("a");
	held = create("a");
	MUST(flock(held, LOCK_EX));
	handle(SIGALRM, do_nothing, 0);
	tick(5000);
	SHOW(flock(fd, LOCK_EX));
	/* More often than a domain has channels. */
	sigsetjmp(escape, 1);
	if (jumps++ < 300) {
		tick(200);
		handle(SIGALRM, jump_away, 0);
		flock(fd, LOCK_EX);
	}
	handle(SIGALRM, release, SA_RESTART);
	SHOW(flock(fd, LOCK_EX));
	tick(0);
}

static void *append_lines(void *fd)
{
	for (int i = 0; i < 50; i++) {
		MUST(write((long)fd, "line\n", 5));
		MUST(close(MUST(open("a", O_RDONLY))));
	}
	return NULL;
}

SCENARIO(threads_share_their_files)
{
	long fd = MUST(open("a", O_WRONLY | O_CREAT | O_APPEND, 0600));
	pthread_t threads[4];

	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(append_lines, (void *)fd);
	for (size_t i = 0; i < COUNT(threads); i++)
		join(threads[i]);
	SHOW(lseek(fd, 0, SEEK_END));
}

SCENARIO(large_transfers_and_mappings_have_every_byte)
{
	static char source[3000000], sink[sizeof(source)];
	struct iovec parts[] = { { source, 1500001 }, { NULL, 0 }, { source + 1500001, 1499999 } };
	int fd = create("a"), local = MUST(syscall(SYS_memfd_create, "local", 0));
	char *mapping;

	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = i % 251;
	SHOW(writev(fd, parts, COUNT(parts)));
	SHOW(sendfile(local, fd, &(off_t){ 0 }, sizeof(source)));
	MUST(lseek(local, 0, SEEK_SET));
	SHOW(sendfile(fd, local, NULL, sizeof(source)));
	SHOW(pread(fd, sink, sizeof(sink), sizeof(source)));
	SHOW(memcmp(source, sink, sizeof(source)));
	mapping = mmap(NULL, 10000, PROT_READ, MAP_SHARED, fd, 4096);
	SHOW(memcmp(mapping, source + 4096, 10000));
	mapping = mmap(NULL, 100, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	mapping[1] = 'x';
	SHOW(pread(fd, sink, 2, 0) == 2 ? sink[1] : -1);
	SHOW(poll(&(struct pollfd){ fd, POLLIN | POLLOUT, 0 }, 1, -1));
}

SCENARIO(the_callers_identity_and_umask_apply)
{
	struct stat status;
	pid_t child;

	MUST(chmod(".", 0777));
	umask(027);
	SHOW(fstat(create("private"), &status) ?: (long)status.st_mode);
	IN_CHILD(child) {
		if (!geteuid()) {
			MUST(syscall(SYS_setgroups, 0, NULL));
			MUST(setgid(NOBODY));
			MUST(setuid(NOBODY));
		}
		SHOW(open("private", O_RDONLY));
		SHOW(fstat(create("own"), &status) ?: (long)status.st_uid);
		SHOW(chown("own", 1, 1));
	}
	show_end(child);
}

SCENARIO(closing_every_descriptor_leaves_the_mount)
{
	MUST(write(create("a"), "text", 4));
	SHOW(syscall(SYS_close_range, 3, ~0U, 0));
	for (int fd = 3; fd < 2048; fd++)
		ASSURE(close(fd) == -1 && errno == EBADF);
	show_file("a");
}

static void *write_to_fifo(void *unused UNUSED)
{
	int fd = MUST(open("fifo", O_WRONLY));

	usleep(20000);
	MUST(write(fd, "x", 1));
	return NULL;
}

SCENARIO(threads_meet_at_a_fifo)
{
	pthread_t thread;
	char byte;

	MUST(mkfifo("fifo", 0600));
	thread = start_thread(write_to_fifo, NULL);
	SHOW(read(MUST(open("fifo", O_RDONLY)), &byte, 1));
	join(thread);
}

static __thread char own_text[100] __attribute__((aligned(64))) = "initial";

static void *read_until_canceled(void *fd)
{
	char byte;

	MUST(write(create("a"), own_text, strlen(own_text)));
	memset(own_text, 0xff, sizeof(own_text));
	return (void *)read((long)fd, &byte, 1);
}

SCENARIO(a_thread_has_its_own_storage_and_can_be_canceled_in_any_read)
{
	int ends[2];

	MUST(pipe(ends));
	MUST(mkfifo("fifo", 0600));
	for (int i = 0; i < 2; i++) {
		long fd = i ? MUST(open("fifo", O_RDWR)) : ends[0];
		pthread_t thread = start_thread(read_until_canceled, (void *)fd);

		while (!*read_path("a", own_text, sizeof(own_text)))
			usleep(1000);
		usleep(10000);
		pthread_cancel(thread);
		SHOW(join(thread) == PTHREAD_CANCELED);
		say("%s", own_text);
		MUST(unlink("a"));
	}
}

static void say_handled(int signal UNUSED)
{
	say("handled");
}

static int wait_for_a_writer_until_killed(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 30000 } }, NULL);
	return open("fifo", O_RDONLY);
}

SCENARIO(handlers_run_after_a_vfork_child_is_killed_in_a_call)
{
	pid_t child;

	MUST(mkfifo("fifo", 0600));
	handle(SIGUSR1, say_handled, 0);
	child = vfork();
	if (!child)
		_exit(wait_for_a_writer_until_killed());
	show_end(child);
	SHOW(raise(SIGUSR1));
}

static _Atomic bool finished;

static void *open_and_close(void *unused UNUSED)
{
	while (!finished)
		MUST(close(MUST(open("other", O_WRONLY | O_CREAT, 0600))));
	return NULL;
}

SCENARIO(a_childs_new_pipe_is_local_whatever_another_thread_has_closed)
{
	pthread_t thread = start_thread(open_and_close, NULL);
	int ends[2], status, failures = 0;
	pid_t child;

	for (int i = 0; i < 20; i++) {
		IN_CHILD(child) {
			MUST(pipe(ends));
			post(ends);
			await(ends);
		}
		MUST(waitpid(child, &status, 0));
		failures += !!status;
	}
	finished = true;
	join(thread);
	SHOW(failures);
}

static void *write_to_log(void *unused UNUSED)
{
	long written = 0;

	while (!finished)
		written += MUST(write(KEPT_FD, "x", 1));
	return (void *)written;
}

static void *look_at_log(void *unused UNUSED)
{
	struct stat status;

	while (!finished) {
		MUST(fstat(KEPT_FD, &status));
		ASSURE(S_ISREG(status.st_mode));
		ASSURE(MUST(fcntl(KEPT_FD, F_GETFL)) & O_APPEND);
	}
	return NULL;
}

static int open_log(const char *path)
{
	return MUST(open(path, O_WRONLY | O_CREAT | O_APPEND, 0600));
}

static int open_local_log(void)
{
	int fd = MUST(syscall(SYS_memfd_create, "log", 0));

	MUST(fcntl(fd, F_SETFL, O_APPEND));
	return fd;
}

/* $SECOND_LOG may lie in another mount. */
SCENARIO(rotating_a_log_loses_no_write)
{
	int logs[] = { open_log("log"), open_log(getenv("SECOND_LOG") ?: "second"),
		       open_local_log() };
	pthread_t threads[4];
	long written = 0;

	MUST(dup2(logs[0], KEPT_FD));
	threads[0] = start_thread(open_and_close, NULL);
	threads[1] = start_thread(look_at_log, NULL);
	threads[2] = start_thread(write_to_log, NULL);
	threads[3] = start_thread(write_to_log, NULL);
	for (int i = 0; i < 150; i++) {
		MUST(dup2(logs[i % COUNT(logs)], KEPT_FD));
		usleep(50);
	}
	finished = true;
	for (size_t i = 0; i < COUNT(threads); i++)
		written += (long)join(threads[i]);
	for (size_t i = 0; i < COUNT(logs); i++)
		written -= lseek(logs[i], 0, SEEK_END);
	SHOW(written);
	SHOW(lseek(MUST(open("other", O_RDONLY | O_CREAT, 0600)), 0, SEEK_END));
	SHOW(dup2(logs[0], -1));
	SHOW(dup3(logs[0], CLOSED_FD, -1));
	SHOW(write(CLOSED_FD, "x", 1));
}

static void *read_a_byte(void *unused UNUSED)
{
	char byte = 0;

	MUST(read(KEPT_FD, &byte, 1));
	return (void *)(long)byte;
}

SCENARIO(a_replaced_file_stays_open_until_the_last_call_on_it_ends)
{
	pthread_t thread;
	int reader, writer;

	MUST(mkfifo("fifo", 0600));
	reader = MUST(open("fifo", O_RDONLY | O_NONBLOCK));
	MUST(dup2(reader, KEPT_FD));
	MUST(close(reader));
	writer = MUST(open("fifo", O_WRONLY));
	MUST(fcntl(KEPT_FD, F_SETFL, 0));
	thread = start_thread(read_a_byte, NULL);
	usleep(20000);
	SHOW(dup2(open_local_log(), KEPT_FD));
	signal(SIGPIPE, SIG_IGN);
	/* This fails if the thread was too late to get the FIFO. */
	if (write(writer, "x", 1) == 1)
		ASSURE(join(thread) == (void *)'x');
	SHOW(write(writer, "x", 1));
}

static void *move_log(void *unused UNUSED)
{
	int logs[] = { open_log("log"), open_local_log() };

	for (int i = 0; !finished; i++) {
		MUST(dup2(logs[i % 2], KEPT_FD));
		usleep(100);
	}
	return NULL;
}

static int write_a_byte(void *unused UNUSED)
{
	_exit(write(KEPT_FD, "x", 1) != 1);
}

static pid_t start_writer(int way)
{
	static char stack[64 * 1024] __attribute__((aligned(16)));
	pid_t child;

	if (way > 1)
		return clone(write_a_byte, stack + sizeof(stack),
			     SIGCHLD | (way == 2 ? CLONE_VM | CLONE_VFORK : 0), NULL);
	child = way ? vfork() : fork();
	return child ?: write_a_byte(NULL);
}

SCENARIO(a_child_can_use_a_descriptor_that_another_thread_has_just_made_remote)
{
	int status, failures = 0;
	pthread_t thread;

	MUST(dup2(open_local_log(), KEPT_FD));
	thread = start_thread(move_log, NULL);
	for (int i = 0; i < 24; i++) {
		MUST(waitpid(MUST(start_writer(i % 4)), &status, 0));
		failures += !!status;
	}
	finished = true;
	join(thread);
	SHOW(failures);
}

static void swap_logs(int signal UNUSED)
{
	static int turn;

	dup2(CLOSED_FD + ++turn % 2, KEPT_FD);
}

/* The timer fires once, at another point of the exec in each child. */
SCENARIO(exec_keeps_the_file_that_a_handler_has_just_put_in_place)
{
	int status, failures = 0;
	pid_t child;

	MUST(dup2(open_local_log(), KEPT_FD));
	MUST(dup2(open_log("log"), CLOSED_FD + 1));
	handle(SIGURG, swap_logs, 0);
	for (long delay = 10000; delay < 400000; delay += delay / 2) {
		struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
		struct itimerspec once = { .it_value.tv_nsec = delay };
		int timer;

		IN_CHILD(child) {
			MUST(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer));
			MUST(syscall(SYS_timer_settime, timer, 0, &once, NULL));
			MUST(execl(program, program, "then_write_to_the_log", NULL));
		}
		MUST(waitpid(child, &status, 0));
		failures += !!status;
	}
	SHOW(failures);
}

SEQUEL(write_to_the_log)
{
	MUST(write(KEPT_FD, "x", 1));
}

static void end_quietly(int signal UNUSED)
{
	_exit(0);
}

SCENARIO(a_handler_runs_while_a_local_pipe_or_socket_is_awaited)
{
	static char bytes[1 << 20];
	char fifo[64], path[128];
	int fd = create("a"), ends[2], pair[2];
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(fd))];
	} rights = { { .cmsg_len = CMSG_LEN(sizeof(fd)),
		       .cmsg_level = SOL_SOCKET,
		       .cmsg_type = SCM_RIGHTS } };
	struct mmsghdr messages[2] = {
		{ .msg_hdr = { .msg_iov = &(struct iovec){ bytes, 1 }, .msg_iovlen = 1 } },
		{ .msg_hdr = { .msg_control = &rights, .msg_controllen = sizeof(rights) } },
	};
	pid_t child;

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	MUST(write(fd, "x", 1));
	MUST(pipe(ends));
	MUST(write(ends[1], bytes, MUST(fcntl(ends[1], F_GETPIPE_SZ))));
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	while (send(pair[0], bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		;
	snprintf(fifo, sizeof(fifo), "/dev/shm/fifo-%d", getpid());
	snprintf(path, sizeof(path), "../../../../../../../../../..%s", fifo);
	MUST(mkfifo(fifo, 0600));
	for (int way = 0; way < 3; way++) {
		IN_CHILD(child) {
			handle(SIGALRM, end_quietly, SA_RESTART);
			tick(20000);
			SHOW(way == 0 ? sendfile(ends[1], fd, &(off_t){ 0 }, 1) :
			     way == 1 ? open(path, O_RDONLY) :
					syscall(SYS_sendmmsg, pair[0], messages, 2, 0));
		}
		show_end(child);
	}
	MUST(unlink(fifo));
}
