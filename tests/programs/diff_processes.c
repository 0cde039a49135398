// SPDX-License-Identifier: MIT
/* The ways in which processes start, change programs and end. */
#include <elf.h>
#include <limits.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "diff_blockers.h"

#define LOW_NUMBERS 13

static void show_open_descriptors(void)
{
	for (int fd = 0; fd < LOW_NUMBERS; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			say("%d is open", fd);
}

SCENARIO(a_forked_child_has_its_own_memory_and_descriptors)
{
	int fd = create("file");
	pid_t parent = getpid(), child, grandchild;
	char text[16] = "before";

	MUST(write(fd, "shared offset", 13));
	prove_forwarding();
	IN_CHILD(child) {
		SHOW(getppid() == parent && getpid() != parent);
		SHOW(pread(fd, text, 6, 0));
		SHOW(lseek(fd, 7, SEEK_SET));
		SHOW(close(fd));
		prove_forwarding();
		IN_CHILD(grandchild) {
			say("%s", text);
			prove_forwarding();
		}
		show_end(grandchild);
	}
	show_end(child);
	say("%s", text);
	SHOW(read(fd, text, sizeof(text)));
	prove_forwarding();
}

static bool finished;

static void *keep_calling(void *unused UNUSED)
{
	while (!__atomic_load_n(&finished, __ATOMIC_RELAXED))
		MUST(access(".", F_OK));
	return NULL;
}

static void *read_once(void *unused UNUSED)
{
	return (void *)call_read();
}

static void *fork_repeatedly(void *unused UNUSED)
{
	pid_t child;

	for (int i = 0; i < 5; i++) {
		prove_forwarding();
		IN_CHILD(child) {
			prove_forwarding();
			_exit(i);
		}
		show_end(child);
	}
	return NULL;
}

SCENARIO(a_thread_forks_while_others_have_calls_in_flight)
{
	pthread_t busy, blocked;

	make_pipe();
	blocked = start_thread(read_once, NULL);
	await_blocked(getpid(), "pipe_read");
	busy = start_thread(keep_calling, NULL);
	join(start_thread(fork_repeatedly, NULL));
	__atomic_store_n(&finished, true, __ATOMIC_RELAXED);
	join(busy);
	send_bytes();
	SHOW(join(blocked));
}

static void ignore(int signal UNUSED)
{
}

SEQUEL(list_descriptors)
{
	show_open_descriptors();
	prove_forwarding();
}

SCENARIO(a_vfork_child_changes_only_its_own_descriptors)
{
	static volatile long written;
	static int fd;
	struct sigaction action;
	pid_t child;

	fd = create("file");
	handle(SIGUSR1, ignore, 0);
	prove_forwarding();
	child = vfork();
	if (!child) {
		written = write(fd, "child", 5);
		dup2(fd, 10);
		close(fd);
		signal(SIGUSR1, SIG_DFL);
		exec_sequel("then_list_descriptors");
	}
	show_end(child);
	SHOW(written);
	SHOW(lseek(fd, 0, SEEK_CUR));
	MUST(sigaction(SIGUSR1, NULL, &action));
	SHOW(action.sa_handler == ignore);
	show_open_descriptors();
	prove_forwarding();
}

SCENARIO(posix_spawn_applies_its_actions_to_the_child)
{
	char *argv[] = { (char *)program, "then_list_descriptors", NULL };
	posix_spawn_file_actions_t actions;
	int fd = create("file");
	pid_t child;

	prove_forwarding();
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, 9);
	posix_spawn_file_actions_addclose(&actions, fd);
	posix_spawn_file_actions_addopen(&actions, 10, "new", O_WRONLY | O_CREAT, 0600);
	/* A line about this would race with the child's. */
	ASSURE(!posix_spawn(&child, program, &actions, NULL, argv, environ));
	show_end(child);
	SHOW(posix_spawn(&child, "missing", NULL, NULL, argv, environ));
	SHOW(access("new", F_OK));
	SHOW(system("exit 3"));
	show_open_descriptors();
	prove_forwarding();
}

static int close_and_return(void *fd)
{
	return close(*(int *)fd) ? 1 : 5;
}

static int prove_and_return(void *fd)
{
	prove_forwarding();
	return close_and_return(fd);
}

SCENARIO(clone_shares_what_its_flags_say)
{
	static const int sharing[] = { 0, CLONE_FILES, CLONE_VM | CLONE_VFORK, CLONE_VM };
	static char stack[65536] __attribute__((aligned(16)));

	for (size_t i = 0; i < COUNT(sharing); i++) {
		int fd = create("file");

		prove_forwarding();
		show_end(MUST(clone(sharing[i] & CLONE_VM ? close_and_return : prove_and_return,
				    stack + sizeof(stack), sharing[i] | SIGCHLD, &fd)));
		SHOW(close(fd));
	}
}

SEQUEL(read_what_the_old_program_did_not)
{
	struct sigaction action;

	MUST(sigaction(SIGUSR1, NULL, &action));
	SHOW(action.sa_handler == SIG_DFL);
	SHOW(write(4, "byte", 4));
	SHOW(read(3, bytes, sizeof(bytes)));
	then_list_descriptors();
}

SCENARIO(exec_ends_the_calls_of_other_threads)
{
	make_pipe();
	MUST(open(".", O_RDONLY | O_CLOEXEC));
	handle(SIGUSR1, ignore, 0);
	start_thread(read_once, NULL);
	await_blocked(getpid(), "pipe_read");
	SHOW(execl("missing", "missing", NULL));
	prove_forwarding();
	exec_sequel("then_read_what_the_old_program_did_not");
}

SEQUEL(name_itself)
{
	char path[PATH_MAX] = "", real[PATH_MAX];
	struct stat by_link, opened, by_name;

	MUST(readlink("/proc/self/exe", path, sizeof(path)));
	SHOW(strcmp(path, realpath(program, real)));
	SHOW(readlink("/proc/self/exe", path, 3));
	MUST(stat(program, &by_name));
	MUST(stat("/proc/self/exe", &by_link));
	MUST(fstat(MUST(open("/proc/self/exe", O_RDONLY)), &opened));
	SHOW(by_link.st_ino == by_name.st_ino);
	SHOW(opened.st_ino == by_name.st_ino);
	prove_forwarding();
}

SCENARIO(a_program_finds_itself)
{
	char name[16];

	MUST(prctl(PR_GET_NAME, name));
	say("%s", name);
	then_name_itself();
	MUST(execl("/proc/self/exe", program, "then_name_itself", NULL));
}

SCENARIO(a_daemon_detaches_and_carries_on)
{
	int done[2];
	pid_t child;

	MUST(pipe(done));
	prove_forwarding();
	IN_CHILD(child) {
		int go[2];

		prove_forwarding();
		MUST(pipe(go));
		MUST(daemon(0, 1));
		/* The parent exits with its workers, and so closes this end. */
		close(go[1]);
		MUST(read(go[0], bytes, 1));
		for (int fd = done[1] + 1; fd < LOW_NUMBERS; fd++)
			close(fd);
		prove_forwarding();
		ASSURE(getcwd(bytes, sizeof(bytes)));
		print_line(done[1], "in %s, leading a session: %d", bytes, getsid(0) == getpid());
	}
	show_end(child);
	close(done[1]);
	SHOW(read(done[0], bytes, sizeof(bytes)));
	say("%s", bytes);
	SHOW(read(done[0], bytes, 1));
}

SCENARIO(a_crash_dumps_core_while_a_call_is_blocked)
{
	struct rlimit limit = { 1 << 16, 1 << 16 };
	Elf64_Ehdr header;
	pid_t child;

	IN_CHILD(child) {
		MUST(setrlimit(RLIMIT_CORE, &limit));
		make_pipe();
		start_thread(read_once, NULL);
		await_blocked(getpid(), "pipe_read");
		prove_forwarding();
		abort();
	}
	show_end(child);
	MUST(read(MUST(open("core", O_RDONLY)), &header, sizeof(header)));
	SHOW(header.e_type == ET_CORE);
}

static void *exit_with_11(void *unused UNUSED)
{
	prove_forwarding();
	exit(11);
}

static void end_in_some_way(int way)
{
	switch (way) {
	case 0:
		exit(255);
	case 1:
		syscall(SYS_exit, 9);
		break;
	case 2:
		start_thread(exit_with_11, NULL);
		make_pipe();
		call_read();
		break;
	default:
		raise(SIGKILL);
	}
}

SCENARIO(the_exit_status_is_the_programs)
{
	pid_t child;

	for (int way = 0; way < 4; way++) {
		IN_CHILD(child) {
			prove_forwarding();
			end_in_some_way(way);
		}
		show_end(child);
	}
	SHOW(waitpid(-1, NULL, WNOHANG | __WALL));
}
