// SPDX-License-Identifier: MIT
/* Deferred sends among threads, children and signal handlers, and at the process's end. */
#include <sched.h>
#include <setjmp.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "diff_tcp.h"

#define THREADS 3
#define RECORDS 200

static struct link shared;

static void *send_in_turn(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	for (int i = 0; i < RECORDS; i++) {
		pthread_mutex_lock(&lock);
		ASSURE(send_by(i % WAYS, &shared, 1 + i % 20, 0) == 1 + i % 20);
		pthread_mutex_unlock(&lock);
		if (i % 16 == 0)
			sched_yield();
	}
	return unused;
}

static void run_threads(void *(*function)(void *))
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		threads[i] = start_thread(function, (void *)i);
	for (int i = 0; i < THREADS; i++)
		join(threads[i]);
}

IN_ROUNDS(threads_that_take_turns_keep_their_order)
{
	shared = new_link();
	DEFERS(shared.near, 20)
		run_threads(send_in_turn);
	finish(&shared);
}

struct record {
	uint32_t author, number;
};

static void send_record(uint32_t author, uint32_t number)
{
	struct record record = { author, number };

	ASSURE(write(shared.near, &record, sizeof(record)) == sizeof(record));
}

/* Closes the link, and counts each author's records, which must be whole and in order. */
static void count_records(uint32_t counts[THREADS])
{
	struct record record;

	close(shared.near);
	while (MUST(recv(shared.far, &record, sizeof(record), MSG_WAITALL)))
		ASSURE(record.author < THREADS && record.number == counts[record.author]++);
}

static void *send_records(void *author)
{
	for (int i = 0; i < RECORDS; i++)
		send_record((long)author, i);
	return NULL;
}

IN_ROUNDS(threads_that_race_lose_and_tear_nothing)
{
	uint32_t counts[THREADS] = { 0 };

	shared = new_link();
	DEFERS(shared.near, 20)
		run_threads(send_records);
	count_records(counts);
	for (int i = 0; i < THREADS; i++)
		SHOW(counts[i]);
}

IN_ROUNDS(a_child_sends_after_its_parent_and_defers_on_its_own_socket)
{
	struct link link = new_link();
	pid_t child;

	DEFERS(link.near, 1) {
		put(&link, 5);
		IN_CHILD(child) {
			struct link own;

			put(&link, 7);
			own = deferring_link();
			finish(&own);
			put(&link, 7);
		}
		show_end(child);
	}
	link.sent += 14;
	put(&link, 5);
	finish(&link);
}

IN_ROUNDS(a_vfork_child_has_descriptors_of_its_own)
{
	static struct link other;
	pid_t child;

	shared = new_link();
	other = new_link();
	DEFERS(shared.near, 1) {
		put(&shared, 5);
		child = vfork();
		if (!child) {
			put(&shared, 7);
			dup2(other.near, shared.near);
			put_on(shared.near, &other, 9);
			close(shared.near);
			_exit(write(shared.near, "x", 1) == -1 ? 0 : 1);
		}
		show_end(child);
	}
	DEFERS(shared.near, 1)
		put(&shared, 5);
	finish(&shared);
	finish(&other);
}

/* Unlike the module's count, this one leaves the bytes queued. */
static long trapped_writes(void)
{
	char text[256];
	const char *field = strstr(read_path("/proc/self/io", text, sizeof(text)), "syscw: ");

	ASSURE(field);
	return atol(field + strlen("syscw: "));
}

enum ending {
	BY_EXIT,
	BY_QUICK_EXIT,
	BY_LAST_THREAD,
	BY_EXEC,
	BY_EXEC_THAT_CLOSES,
	BY_SIGKILL,
	BY_ABORT,
	ENDINGS,
};

SEQUEL(send_more)
{
	SHOW(write(STDIN_FILENO, pattern + 300, 50));
}

static void end(enum ending ending)
{
	switch (ending) {
	case BY_EXIT:
		exit(1);
	case BY_QUICK_EXIT:
		_exit(2);
	case BY_LAST_THREAD:
		memsc_trap(__NR_exit, 3);
		break;
	case BY_SIGKILL:
		raise(SIGKILL);
		break;
	case BY_ABORT:
		abort();
	default:
		exec_sequel("then_send_more");
	}
}

IN_ROUNDS(bytes_outlive_the_process)
{
	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	for (enum ending ending = 0; ending < ENDINGS; ending++) {
		struct link link = new_link();
		pid_t child;

		IN_CHILD(child) {
			long before;

			MUST(dup3(link.near, STDIN_FILENO,
				  ending == BY_EXEC_THAT_CLOSES ? O_CLOEXEC : 0));
			put_on(STDIN_FILENO, &link, 100);
			before = trapped_writes();
			put_on(STDIN_FILENO, &link, 100);
			PROVE(trapped_writes() == before);
			put_on(STDIN_FILENO, &link, 100);
			end(ending);
		}
		show_end(child);
		finish(&link);
	}
}

static char *page;
static void (*interruption)(void);
static volatile sig_atomic_t faulted;

static void interrupt(int signal)
{
	faulted = signal;
	MUST(mprotect(page, 4096, PROT_READ));
	interruption();
}

/*
 * Writes the pattern from @offset, and has a handler call @function in the
 * middle: a deferred send faults as it copies. A send that traps has EFAULT
 * instead, and then the signal may as well have come just before it.
 */
static long write_interrupted(int fd, size_t offset, void (*function)(void))
{
	long result;

	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, pattern + offset, 50);
	MUST(mprotect(page, 4096, PROT_NONE));
	interruption = function;
	handle(SIGSEGV, interrupt, SA_RESETHAND);
	result = write(fd, page, 50);
	if (result == -1 && errno == EFAULT) {
		interrupt(0);
		result = write(fd, page, 50);
	}
	return result;
}

static void send_too(void)
{
	put(&shared, 7);
}

IN_ROUNDS(a_handler_sends_in_the_middle_of_a_send)
{
	shared = deferring_link();
	SHOW(count_sent(&shared, write_interrupted(shared.near, shared.sent + 7, send_too)));
	PROVE(faulted);
	DEFERS(shared.near, 1) {
		put(&shared, 5);
		put(&shared, 5);
	}
	finish(&shared);
}

static void close_shared(void)
{
	MUST(close(shared.near));
}

IN_ROUNDS(a_handler_closes_in_the_middle_of_a_send)
{
	shared = deferring_link();
	SHOW(write_interrupted(shared.near, shared.sent, close_shared));
	PROVE(faulted);
	SHOW(take_to_end(&shared));
}

static struct link successor;

static void reconnect(void)
{
	close_shared();
	successor = new_link();
	ASSURE(successor.near == shared.near);
	put(&successor, 7);
}

IN_ROUNDS(a_handler_reuses_the_number_in_the_middle_of_a_send)
{
	shared = deferring_link();
	SHOW(write_interrupted(shared.near, 7, reconnect));
	PROVE(faulted);
	SHOW(take_to_end(&shared));
	finish(&successor);
}

static pid_t forked;

static void fork_and_wait(void)
{
	forked = MUST(fork());
	if (forked)
		show_end(forked);
}

IN_ROUNDS(a_handler_forks_in_the_middle_of_a_send_and_both_finish_it)
{
	char first[50], second[50];

	shared = deferring_link();
	SHOW(write_interrupted(shared.near, 0, fork_and_wait));
	if (!forked)
		return;
	PROVE(faulted);
	close_shared();
	SHOW(recv(shared.far, first, sizeof(first), MSG_WAITALL));
	SHOW(recv(shared.far, second, sizeof(second), MSG_WAITALL));
	SHOW(memcmp(first, pattern, 50) || memcmp(second, pattern, 50));
	SHOW(read(shared.far, first, 1));
}

static sigjmp_buf landing;

static void jump(void)
{
	siglongjmp(landing, 1);
}

IN_ROUNDS(a_handler_jumps_out_of_a_send)
{
	struct link other;

	shared = deferring_link();
	if (!sigsetjmp(landing, true))
		SHOW(write_interrupted(shared.near, 1000, jump));
	PROVE(faulted);
	for (enum way way = 0; way < WAYS; way++)
		SHOW(send_by(way, &shared, 9, 0));
	other = deferring_link();
	finish(&other);
	finish(&shared);
}

static volatile sig_atomic_t ticks, timer_is_set;

static void on_tick(int signal UNUSED)
{
	send_record(1, ticks++);
	timer_is_set = false;
}

IN_ROUNDS(a_timers_handler_sends_at_any_moment)
{
	const struct itimerval soon = { .it_value.tv_usec = 100 };
	uint32_t counts[THREADS] = { 0 }, sent = 0;

	shared = new_link();
	set_option(shared.near, SOL_SOCKET, SO_SNDBUFFORCE, 64 << 20);
	handle(SIGALRM, on_tick, SA_RESTART);
	DEFERS(shared.near, 20) {
		while (ticks < 50) {
			timer_is_set = true;
			MUST(setitimer(ITIMER_REAL, &soon, NULL));
			for (int i = 0; i < 100 && timer_is_set; i++)
				send_record(0, sent++);
			while (timer_is_set)
				usleep(100);
		}
	}
	count_records(counts);
	SHOW(counts[0] == sent);
	SHOW(counts[1]);
}

static void *send_when_cancelled(void *way)
{
	int state;

	DEFERS(shared.near, 1)
		put(&shared, 5);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_cancel(pthread_self());
	put(&shared, 5);
	pthread_setcancelstate(state, NULL);
	send_by((long)way, &shared, 100, 0);
	return NULL;
}

IN_ROUNDS(a_pending_cancellation_acts_before_a_send)
{
	for (long way = 0; way < WAYS; way++) {
		shared = new_link();
		SHOW(join(start_thread(send_when_cancelled, (void *)way)) == PTHREAD_CANCELED);
		finish(&shared);
	}
}

static void *send_for_ever(void *unused)
{
	while (send_by(BY_WRITE, &shared, 100, 0) > 0)
		;
	return unused;
}

/* Before 2.41, glibc may cancel a thread whose call has had its effect. */
IN_ROUNDS(a_thread_is_cancelled_among_its_sends)
{
	struct link link = shared = new_link();

	DEFERS(link.near, 1) {
		pthread_t thread = start_thread(send_for_ever, NULL);

		while (link.received < 2000)
			ASSURE(take_some(&link) > 0);
		pthread_cancel(thread);
		SHOW(join(thread) == PTHREAD_CANCELED);
	}
	close(link.near);
	SHOW((size_t)take_to_end(&link) - shared.sent <= 100);
}
