// SPDX-License-Identifier: MIT
/* Deferred sends in servers that confine themselves, or are confined. */
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/tls.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "diff_tcp.h"
#include "usual_calls.h"

#define FETCH(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS_EQUAL(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define DENY (SECCOMP_RET_ERRNO | EPERM)

static void serve(void)
{
	struct link link = new_link();

	for (enum way way = 0; way < WAYS; way++) {
		DEFERS(link.near, 1)
			SHOW(send_by(way, &link, 20, 0));
	}
	finish(&link);
}

static void drop_root(void)
{
	MUST(chroot("."));
	MUST(setgroups(0, NULL));
	MUST(setgid(NOBODY));
	MUST(setuid(NOBODY));
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

static void forbid_threads(void)
{
	MUST(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }));
}

IN_ROUNDS(a_server_drops_root_and_forbids_threads_before_its_first_send)
{
	drop_root();
	forbid_threads();
	MUST(syscall(SYS_close_range, device + 1, ~0U, 0));
	serve();
	SHOW(fork());
}

IN_ROUNDS(a_server_drops_root_and_then_forks_its_workers)
{
	pid_t child;

	drop_root();
	for (int i = 0; i < 2; i++) {
		IN_CHILD(child) {
			forbid_threads();
			serve();
		}
		show_end(child);
		serve();
	}
}

IN_ROUNDS(a_server_drops_root_between_its_sends)
{
	struct link link = deferring_link();

	put(&link, 5);
	drop_root();
	DEFERS(link.near, 1) {
		for (int i = 0; i < 20; i++)
			put(&link, 5);
	}
	finish(&link);
}

static void limit_space_and_allocate(struct link *link)
{
	const struct rlimit limit = { 96 << 20, RLIM_INFINITY };

	put(link, 5);
	MUST(setrlimit(RLIMIT_AS, &limit));
	SHOW(mmap(NULL, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	put(link, 5);
}

IN_ROUNDS(a_server_and_its_child_limit_their_address_space)
{
	struct link link = deferring_link();
	pid_t child;

	IN_CHILD(child)
		limit_space_and_allocate(&link);
	show_end(child);
	link.sent += 10;
	limit_space_and_allocate(&link);
	finish(&link);

	MUST(setrlimit(RLIMIT_AS, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	link = new_link();
	for (int i = 0; i < 20; i++)
		put(&link, 5);
	DEFERS(link.near, 1)
		put(&link, 5);
	finish(&link);
}

static void *wait_for_ever(void *unused)
{
	pause();
	return unused;
}

/* Without a capability, all of its address space has to fit under RLIMIT_MEMLOCK. */
IN_ROUNDS(a_threaded_server_locks_its_memory)
{
	struct link link = deferring_link();
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, wait_for_ever, NULL));
	MUST(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 32 << 20, 32 << 20 }));
	drop_root();
	MUST(mlockall(MCL_CURRENT | MCL_ONFAULT));
	limit_space_and_allocate(&link);
	finish(&link);
}

/* Where there are no keys, the page stays an ordinary one. */
IN_ROUNDS(a_server_has_protection_keys)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct link link = new_link();

	memcpy(page, pattern, 4096);
	SHOW(syscall(SYS_pkey_mprotect, page, 4096, PROT_READ,
		     SHOW(syscall(SYS_pkey_alloc, 0, 0))));
	DEFERS(link.near, 1)
		SHOW(write(link.near, page, 100));
	finish(&link);
	serve();
}

/* musl's headers, like older ones of glibc's, leave this out. */
#define LEVEL_TLS 282

static void start_tls(int fd, int direction)
{
	struct tls12_crypto_info_aes_gcm_128 keys = { .info = { TLS_1_2_VERSION,
								TLS_CIPHER_AES_GCM_128 } };

	MUST(setsockopt(fd, IPPROTO_TCP, TCP_ULP, "tls", sizeof("tls")));
	MUST(setsockopt(fd, LEVEL_TLS, direction, &keys, sizeof(keys)));
}

IN_ROUNDS(ktls_starts_after_the_plain_bytes)
{
	struct link link = new_link();
	char plain[30];

	DEFERS(link.near, 1) {
		put(&link, sizeof(plain));
		start_tls(link.near, TLS_TX);
	}
	TRAPS(link.near) {
		for (int i = 0; i < 20; i++)
			SHOW(send_by(i % WAYS, &link, 40, 0));
	}
	link.received = SHOW(recv(link.far, plain, sizeof(plain), MSG_WAITALL));
	SHOW(memcmp(plain, pattern, sizeof(plain)));
	start_tls(link.far, TLS_RX);
	take(&link);
	finish(&link);
}

enum installing {
	BY_PRCTL,
	BY_SECCOMP,
	FOR_ALL_THREADS,
};

static void install(enum installing how, struct sock_filter *code, size_t length)
{
	struct sock_fprog filter = { length, code };

	if (how == BY_PRCTL)
		MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	else
		MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			     how == FOR_ALL_THREADS ? SECCOMP_FILTER_FLAG_TSYNC : 0, &filter));
}

static void filter_calls(enum installing how, const int *calls, size_t count, unsigned int listed,
			 unsigned int others)
{
	struct sock_filter code[256] = { FETCH(nr) };
	size_t length = 1;

	for (size_t i = 0; i < count; i++) {
		code[length++] = (struct sock_filter)UNLESS_EQUAL(calls[i], 1);
		code[length++] = (struct sock_filter)RETURN(listed);
	}
	code[length++] = (struct sock_filter)RETURN(others);
	install(how, code, length);
}

/* @action is for call @nr, if its argument number @index has all of @mask set as in @value. */
static void filter_argument(enum installing how, int nr, int index, unsigned int mask,
			    unsigned int value, unsigned int action)
{
	struct sock_filter code[] = {
		FETCH(nr),
		UNLESS_EQUAL(nr, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * index),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
		UNLESS_EQUAL(value, 1),
		RETURN(action),
		RETURN(SECCOMP_RET_ALLOW),
	};

	install(how, code, COUNT(code));
}

static void allow_usual_calls(unsigned int others)
{
	filter_calls(BY_PRCTL, usual_calls, COUNT(usual_calls), SECCOMP_RET_ALLOW, others);
}

static void exec_server(void)
{
	/* The library refuses to start if it must rewrite glibc and cannot. */
	if (!strcmp(getenv("MEMSC_PRELOAD") ?: "", "rewrite"))
		unsetenv("MEMSC_PRELOAD");
	exec_sequel("then_serve");
}

SEQUEL(serve)
{
	run_in_rounds(serve);
}

SCENARIO(a_server_inherits_a_containers_filter)
{
	filter_argument(BY_PRCTL, SYS_clone, 0, CLONE_NEWUSER, CLONE_NEWUSER, DENY);
	filter_argument(BY_PRCTL, SYS_socket, 0, ~0U, AF_VSOCK, DENY);
	allow_usual_calls(DENY);
	exec_server();
}

SCENARIO(a_server_inherits_a_services_filters_which_deny_writable_code)
{
	filter_argument(BY_PRCTL, SYS_mmap, 2, PROT_WRITE | PROT_EXEC, PROT_WRITE | PROT_EXEC,
			DENY);
	filter_argument(BY_PRCTL, SYS_mprotect, 2, PROT_EXEC, PROT_EXEC, DENY);
	allow_usual_calls(SECCOMP_RET_KILL_PROCESS);
	exec_server();
}

IN_ROUNDS(a_server_installs_a_filter_that_allows_its_sends)
{
	struct link link = deferring_link();

	allow_usual_calls(SECCOMP_RET_KILL_PROCESS);
	DEFERS(link.near, 1)
		put(&link, 5);
	finish(&link);
	serve();
}

static const int send_calls[WAYS] = { SYS_write, SYS_writev, SYS_sendto, SYS_sendto, SYS_sendmsg };

IN_ROUNDS(a_later_filter_denies_or_kills_the_very_next_send)
{
	pid_t child;

	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	for (int i = 0; i < 2 * WAYS; i++) {
		struct link link = new_link();
		enum way denied = i % WAYS;

		IN_CHILD(child) {
			DEFERS(link.near, 1)
				put(&link, 5);
			put(&link, 5);
			filter_argument(i % 2, send_calls[denied], 0, ~0U, link.near,
					i < WAYS ? DENY : SECCOMP_RET_KILL_PROCESS);
			for (int way = 0; way < 2 * WAYS; way++)
				SHOW(send_by((denied + way) % WAYS, &link, 3, 0));
		}
		show_end(child);
		finish(&link);
	}
}

IN_ROUNDS(a_later_filter_judges_each_sends_size)
{
	struct link link = deferring_link();

	filter_argument(BY_SECCOMP, SYS_sendto, 2, ~0U, 13, DENY);
	for (int size = 11; size < 16; size++)
		SHOW(send_by(BY_SEND, &link, size, 0));
	DEFERS(link.near, 1)
		put(&link, 13);
	finish(&link);
}

static void *deny_sends_to_all(void *unused)
{
	filter_calls(FOR_ALL_THREADS, &send_calls[BY_SEND], 1, DENY, SECCOMP_RET_ALLOW);
	return unused;
}

IN_ROUNDS(another_threads_filter_denies_the_very_next_send)
{
	struct link link = deferring_link();

	put(&link, 5);
	join(start_thread(deny_sends_to_all, NULL));
	SHOW(send_by(BY_SEND, &link, 5, 0));
	put(&link, 5);
	finish(&link);
}

static void send_many(struct link *link)
{
	for (int i = 0; i < 40; i++)
		put(link, 1 + i * 7);
}

/* Once for a process that has deferred, and once for one that has made no send yet. */
static void send_behind(void (*confine)(int), int argument)
{
	for (int has_deferred = 0; has_deferred < 2; has_deferred++) {
		struct link first = new_link(), second = new_link();
		pid_t child;

		IN_CHILD(child) {
			if (has_deferred) {
				DEFERS(first.near, 1)
					put(&first, 5);
			}
			confine(argument);
			send_many(&first);
			send_many(&second);
			memsc_trap(__NR_exit, 0);
		}
		show_end(child);
		finish(&first);
		finish(&second);
	}
}

static void kill_for(int nr)
{
	filter_calls(nr % 2, &nr, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

IN_ROUNDS(a_later_filter_kills_for_one_of_the_routers_calls)
{
	static const int calls[] = { SYS_getsockopt, SYS_clock_gettime,	 SYS_mmap,
				     SYS_ioctl,	     SYS_openat,	 SYS_close,
				     SYS_read,	     SYS_rt_sigprocmask, SYS_msync };

	for (size_t i = 0; i < COUNT(calls); i++)
		send_behind(kill_for, calls[i]);
}

static void allow_only_writes(int how)
{
	static const int calls[] = { SYS_write, SYS_exit };

	filter_calls(how, calls, COUNT(calls), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

static void become_strict(int unused UNUSED)
{
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}

IN_ROUNDS(a_later_filter_kills_for_all_but_writes)
{
	for (enum installing how = BY_PRCTL; how <= FOR_ALL_THREADS; how++)
		send_behind(allow_only_writes, how);
	send_behind(become_strict, 0);
}
