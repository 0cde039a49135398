// SPDX-License-Identifier: MIT
/* Changes to the state that the kernel consults in each call. */
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "diff_blockers.h"

static void show_new_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0777);
	struct stat status;

	if (fd < 0) {
		show(path, fd);
		return;
	}
	MUST(fstat(fd, &status));
	say("%s: mode %o, owner %d:%d", path, status.st_mode, status.st_uid, status.st_gid);
	close(fd);
}

static void *move_alone(void *unused UNUSED)
{
	prove_forwarding();
	MUST(unshare(CLONE_FS));
	MUST(chdir(".."));
	umask(0707);
	show_new_file("alone");
	prove_forwarding();
	return NULL;
}

SCENARIO(chdir_and_umask_apply_to_the_next_call)
{
	prove_forwarding();
	MUST(mkdir("below", 0777));
	MUST(chdir("below"));
	umask(077);
	show_new_file("first");
	join(start_thread(move_alone, NULL));
	show_new_file("second");
	SHOW(access("../below/first", F_OK));
	SHOW(access("../below/second", F_OK));
	SHOW(access("../alone", F_OK));
	prove_forwarding();
}

SCENARIO(chroot_confines_the_next_call)
{
	int counters = open_own_counters();
	pid_t child;

	prove_forwarding_with(counters);
	MUST(chroot("."));
	SHOW(access("/dev", F_OK));
	show_new_file("/../file");
	prove_forwarding_with(counters);
	IN_CHILD(child)
		SHOW(access("/file", F_OK));
	show_end(child);
}

SCENARIO(resource_limits_apply_to_the_next_call)
{
	struct rlimit files = { 12, 12 }, size = { 10, 10 };
	int fd = create("file");

	prove_forwarding();
	handle(SIGXFSZ, SIG_IGN, 0);
	MUST(setrlimit(RLIMIT_FSIZE, &size));
	SHOW(write(fd, bytes, 20));
	SHOW(ftruncate(fd, 11));
	MUST(setrlimit(RLIMIT_NOFILE, &files));
	while (SHOW(dup(fd)) >= 0)
		;
	SHOW(open("file", O_RDONLY));
	close(10);
	close(11);
	prove_forwarding();
}

static void make_private_file(void)
{
	umask(0);
	MUST(chmod(".", 0777));
	close(MUST(open("private", O_WRONLY | O_CREAT, 0600)));
}

static void drop_root(void)
{
	MUST(setgroups(0, NULL));
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
	/* Otherwise the process could not read its own counters. */
	MUST(prctl(PR_SET_DUMPABLE, 1));
}

static void show_powers(const char *new_file)
{
	for (int i = 0; i < 2; i++) {
		show("private", close(open("private", O_RDONLY)));
		prove_forwarding();
	}
	say("%d %d %d %d", getuid(), geteuid(), getgid(), getegid());
	show_new_file(new_file);
}

SCENARIO(forwarding_resumes_with_the_new_identity)
{
	pid_t child;

	make_private_file();
	show_powers("root");
	MUST(seteuid(NOBODY));
	MUST(prctl(PR_SET_DUMPABLE, 1));
	show_powers("for a while");
	MUST(seteuid(0));
	show_powers("root again");
	drop_root();
	show_powers("for good");
	IN_CHILD(child)
		show_powers("child");
	show_end(child);
}

static void *show_powers_after_reading(void *unused UNUSED)
{
	SHOW(call_read());
	show_powers("thread");
	return NULL;
}

SCENARIO(dropping_root_reaches_a_blocked_thread)
{
	pthread_t thread;

	make_private_file();
	make_pipe();
	thread = start_thread(show_powers_after_reading, NULL);
	await_blocked(getpid(), "pipe_read");
	drop_root();
	send_bytes();
	join(thread);
	show_powers("main");
}

static void *become_nobody_alone(void *unused UNUSED)
{
	int counters = open_own_counters();

	prove_forwarding_with(counters);
	setfsuid(NOBODY);
	prove_forwarding_with(counters);
	SHOW(open("private", O_RDONLY));
	show_new_file("thread");
	return NULL;
}

SCENARIO(one_thread_changes_identity_alone)
{
	make_private_file();
	prove_forwarding();
	join(start_thread(become_nobody_alone, NULL));
	show_powers("main");
}

SCENARIO(dropped_capabilities_stay_dropped)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3,
	};
	struct __user_cap_data_struct none[2] = { 0 };

	close(create("file"));
	prove_forwarding();
	SHOW(chown("file", 1, 1));
	MUST(syscall(SYS_capset, &header, none));
	SHOW(chown("file", 2, 2));
	prove_forwarding();
	SHOW(chown("file", 3, 3));
}

SCENARIO(landlock_applies_to_the_next_call)
{
	struct landlock_ruleset_attr rules = {
		.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_WRITE_FILE,
	};
	int ruleset = MUST(syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0));

	prove_forwarding();
	show_new_file("before");
	MUST(syscall(SYS_landlock_restrict_self, ruleset, 0));
	show_new_file("after");
	prove_forwarding();
	show_new_file("later");
}

static void show_hostname(void)
{
	struct utsname names;

	MUST(uname(&names));
	say("%s", names.nodename);
}

static void *prove_in_thread(void *unused UNUSED)
{
	prove_forwarding();
	return NULL;
}

SCENARIO(unshare_finds_no_other_thread)
{
	int fd = create("file");

	prove_forwarding();
	SHOW(unshare(CLONE_FILES));
	SHOW(close(fd));
	prove_forwarding();
	SHOW(unshare(CLONE_NEWNS | CLONE_NEWUTS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(sethostname("inside", 6));
	MUST(mkdir("mount", 0700));
	MUST(mount("none", "mount", "tmpfs", MS_RDONLY, NULL));
	prove_forwarding();
	show_hostname();
	show_new_file("mount/file");
	SHOW(unshare(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD));
	prove_forwarding();
	SHOW(unshare(CLONE_NEWUSER));
	SHOW(getuid());
	prove_forwarding();
	SHOW(chown("file", 1, 1));
}

SCENARIO(unshare_still_fails_beside_a_real_thread)
{
	make_pipe();
	start_thread(show_powers_after_reading, NULL);
	await_blocked(getpid(), "pipe_read");
	prove_forwarding();
	SHOW(unshare(CLONE_NEWUSER));
	join(start_thread(prove_in_thread, NULL));
	prove_forwarding();
}

SCENARIO(a_new_pid_namespace_starts_with_the_first_child)
{
	pid_t child;

	prove_forwarding();
	SHOW(unshare(CLONE_NEWPID));
	show_new_file("parent");
	IN_CHILD(child) {
		SHOW(getpid());
		SHOW(getppid());
		prove_forwarding();
	}
	show_end(child);
}

static void join_namespace(pid_t pid, const char *kind)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	prove_forwarding();
	show(kind, setns(MUST(open(path, O_RDONLY)), 0));
}

SCENARIO(setns_finds_no_other_thread)
{
	int ready[2];
	pid_t host;

	MUST(pipe(ready));
	IN_CHILD(host) {
		MUST(unshare(CLONE_NEWUSER | CLONE_NEWUTS | CLONE_NEWNS));
		MUST(sethostname("elsewhere", 9));
		post(ready);
		pause();
	}
	await(ready);
	join_namespace(host, "uts");
	join_namespace(host, "mnt");
	join_namespace(host, "user");
	prove_forwarding();
	show_hostname();
	say("%s", getcwd(bytes, sizeof(bytes)));
	SHOW(getuid());
	MUST(kill(host, SIGKILL));
	show_end(host);
}

/* Kills for ioctl, and fails mkdir, which a worker would get past. */
static long install_filter(bool with_prctl, unsigned int flags)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OLD_OR_NEW(SYS_mkdir, SYS_mkdirat), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(code), code };

	if (with_prctl)
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

static void *live_under_filter(void *unused UNUSED)
{
	int refused = 0;

	for (int i = 0; i < 300; i++)
		refused += mkdir("directory", 0700) && errno == EDOM;
	SHOW(refused);
	SHOW(dup2(0, 1023));
	SHOW(unshare(CLONE_FILES));
	return NULL;
}

SEQUEL(live_under_an_inherited_filter)
{
	live_under_filter(NULL);
	join(start_thread(live_under_filter, NULL));
}

SCENARIO(a_filter_that_kills_for_ioctl_kills_only_for_the_programs)
{
	struct rlimit no_core = { 0, 0 };
	pid_t child, grandchild;

	MUST(setrlimit(RLIMIT_CORE, &no_core));
	for (int with_prctl = 0; with_prctl < 2; with_prctl++) {
		IN_CHILD(child) {
			prove_forwarding();
			SHOW(install_filter(with_prctl, 0));
			then_live_under_an_inherited_filter();
			IN_CHILD(grandchild)
				exec_sequel("then_live_under_an_inherited_filter");
			show_end(grandchild);
			SHOW(isatty(0));
		}
		show_end(child);
	}
}

static void *filter_alone(void *unused UNUSED)
{
	SHOW(install_filter(false, 0));
	return NULL;
}

SCENARIO(another_threads_filter_leaves_no_worker_in_the_way_of_unshare)
{
	prove_forwarding();
	join(start_thread(filter_alone, NULL));
	/* A joined thread takes a moment to leave the process. */
	while (unshare(CLONE_NEWUSER) && errno == EINVAL)
		sched_yield();
	SHOW(getuid());
}

static void *spread_both_filters(void *unused UNUSED)
{
	static struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	struct sock_fprog filter = { 1, &allow };

	SHOW(install_filter(false, 0));
	SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
	return NULL;
}

SCENARIO(a_harmless_filter_for_all_threads_brings_an_earlier_one_along)
{
	prove_forwarding();
	join(start_thread(spread_both_filters, NULL));
	SHOW(unshare(CLONE_FILES));
	live_under_filter(NULL);
}

static void *call_until_refused(void *ready)
{
	prove_forwarding();
	post(ready);
	while (mkdir(".", 0700) && errno == EEXIST)
		;
	return (void *)(long)errno;
}

static void *read_once(void *unused UNUSED)
{
	return (void *)call_read();
}

static sem_t never, interrupted;
static volatile enum {
	STARTING,
	COMPUTING,
	FILTERED
} stage;

static void *wait_for_nothing(void *unused)
{
	sem_wait(&never);
	return unused;
}

static void *compute_until_filtered(void *unused)
{
	for (stage = COMPUTING; stage != FILTERED;)
		;
	say("computed");
	return unused;
}

static void note_interruption(int signal UNUSED)
{
	sem_post(&interrupted);
}

SCENARIO(threads_under_a_filter_wait_and_take_signals_with_the_usual_calls)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_tgsigqueueinfo, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(code), code };
	pthread_t waiter, computer;

	prove_forwarding();
	MUST(sem_init(&never, 0, 0) | sem_init(&interrupted, 0, 0));
	handle(SIGUSR1, note_interruption, SA_RESTART);
	waiter = start_thread(wait_for_nothing, NULL);
	computer = start_thread(compute_until_filtered, NULL);
	while (stage != COMPUTING)
		sched_yield();
	SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
	stage = FILTERED;
	join(computer);
	ASSURE(!pthread_kill(waiter, SIGUSR1));
	SHOW(sem_wait(&interrupted));
	MUST(sem_post(&never));
	join(waiter);
}

SCENARIO(a_filter_for_all_threads_catches_them_in_mid_call)
{
	pthread_t busy[2], blocked;
	int ready[2];

	make_pipe();
	blocked = start_thread(read_once, NULL);
	await_blocked(getpid(), "pipe_read");
	MUST(pipe(ready));
	for (int i = 0; i < 2; i++) {
		busy[i] = start_thread(call_until_refused, ready);
		await(ready);
	}
	SHOW(install_filter(false, SECCOMP_FILTER_FLAG_TSYNC));
	for (int i = 0; i < 2; i++)
		SHOW(join(busy[i]) == (void *)EDOM);
	send_bytes();
	SHOW(join(blocked));
}

static bool trap_is_blocked_in(const char *function)
{
	const char *who = who_sleeps_in(getpid(), function);

	return who && !strcmp(who, "caller");
}

SCENARIO(a_new_filter_does_not_interrupt_another_threads_call)
{
	static const unsigned int flags[] = { 0, SECCOMP_FILTER_FLAG_TSYNC };
	pid_t child;

	for (size_t i = 0; i < COUNT(flags); i++) {
		IN_CHILD(child) {
			pthread_t blocked;

			prove_forwarding();
			make_sockets_with_timeout();
			blocked = start_thread(read_once, NULL);
			await_blocked(getpid(), "unix_stream_read");
			SHOW(install_filter(false, flags[i]));
			/* By then the call has failed, or its thread sleeps in a trap or on its ring. */
			while (!trap_is_blocked_in("unix_stream_read") &&
			       !who_sleeps_in(getpid(), "memsc_notify_sleep"))
				ASSURE(pthread_tryjoin_np(blocked, NULL) == EBUSY);
			send_bytes();
			SHOW(join(blocked));
		}
		show_end(child);
	}
}

static int return_at_once(void *unused UNUSED)
{
	return 0;
}

SCENARIO(a_thread_that_has_shared_its_memory_still_unshares_and_filters)
{
	static char stack[65536] __attribute__((aligned(16)));

	prove_forwarding();
	show_end(MUST(clone(return_at_once, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL)));
	SHOW(unshare(CLONE_NEWUSER));
	SHOW(install_filter(false, 0));
	join(start_thread(live_under_filter, NULL));
}

/* The router reads these arguments, and must not first try them with a call of its own. */
SCENARIO(clone3_and_execve_bring_no_other_call_to_a_filter)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OLD_OR_NEW(SYS_access, SYS_faccessat), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	/* A struct clone_args, whose header clashes with the C library's. */
	static const __u64 like_fork[8] = { [4] = SIGCHLD };
	struct sock_fprog filter = { COUNT(code), code };
	pid_t child;

	prove_forwarding();
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	SHOW(execl("missing", "missing", NULL));
	child = MUST(syscall(SYS_clone3, like_fork, sizeof(like_fork)));
	if (!child)
		_exit(3);
	show_end(child);
	SHOW(syscall(SYS_clone3, 8, sizeof(like_fork)));
}

SCENARIO(probing_for_seccomp_does_not_end_forwarding)
{
	prove_forwarding();
	SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL));
	SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL));
	SHOW(prctl(PR_GET_SECCOMP));
	prove_forwarding();
}

SCENARIO(strict_seccomp_leaves_read_write_and_exit)
{
	pid_t child;

	IN_CHILD(child) {
		make_pipe();
		prove_forwarding();
		SHOW(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		send_bytes();
		SHOW(call_read());
		syscall(SYS_exit, 4);
	}
	show_end(child);
}
