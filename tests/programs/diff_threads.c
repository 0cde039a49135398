// SPDX-License-Identifier: MIT
/* Threads that are cancelled, that exit, and that come in numbers. */
#include <poll.h>
#include <semaphore.h>

#include "diff_blockers.h"

static sem_t ready;

static void await_ready(void)
{
	MUST(sem_wait(&ready));
}

static void clean_up(void *name)
{
	say("cleaning up after %s", (const char *)name);
	prove_forwarding();
}

static void *block(void *argument)
{
	const struct blocker *blocker = argument;

	pthread_cleanup_push(clean_up, (void *)blocker->name);
	show(blocker->name, blocker->call());
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancel_in(const struct blocker *blocker)
{
	pthread_t thread = start_thread(block, (void *)blocker);

	await_blocked(getpid(), blocker->sleeps_in);
	ASSURE(!pthread_cancel(thread));
	SHOW(join(thread) == PTHREAD_CANCELED);
}

static long call_process_lock(void)
{
	return fcntl(ends[0], F_SETLKW, &(struct flock){ .l_type = F_WRLCK });
}

/* The call then succeeds, which shows that the cancelled one took nothing. */
SCENARIO(cancellation_ends_each_blocked_call_without_effect)
{
	FOR_EACH_BLOCKER(blocker) {
		struct blocker point = *blocker;

		/* Neither lock is a cancellation point in both C libraries. */
		if (blocker->call == call_flock)
			continue;
		if (blocker->call == call_record_lock)
			point.call = call_process_lock;
		point.prepare();
		cancel_in(&point);
		point.release();
		show(point.name, point.call());
		close_ends();
	}
}

static long call_sleep(void)
{
	return sleep(3600);
}

static long call_poll(void)
{
	return poll(NULL, 0, -1);
}

static long call_sem_wait(void)
{
	return sem_wait(&ready);
}

static long call_wait(void)
{
	return wait(NULL);
}

static long call_sigwait(void)
{
	sigset_t none;

	sigemptyset(&none);
	return sigwaitinfo(&none, NULL);
}

SCENARIO(cancellation_ends_calls_that_are_never_forwarded)
{
	static const struct blocker points[] = {
		{ "sleep", "nanosleep", NULL, call_sleep, NULL },
		{ "poll", "sys_poll", NULL, call_poll, NULL },
		{ "sem_wait", "futex_wait", NULL, call_sem_wait, NULL },
		{ "wait", "wait4", NULL, call_wait, NULL },
		{ "sigwaitinfo", "sigtimedwait", NULL, call_sigwait, NULL },
	};
	pid_t child;

	MUST(sem_init(&ready, 0, 0));
	IN_CHILD(child)
		pause();
	for (size_t i = 0; i < COUNT(points); i++)
		cancel_in(&points[i]);
	MUST(kill(child, SIGKILL));
	show_end(child);
}

static void *write_while_cancelled(void *argument)
{
	int fd = *(int *)argument;

	prove_forwarding();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	MUST(sem_post(&ready));
	SHOW(call_read());
	SHOW(write(fd, "disabled", 8));
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	MUST(mkdir("no cancellation point", 0700));
	pthread_cleanup_push(clean_up, "a pending request");
	MUST(write(fd, "enabled", 7));
	pthread_cleanup_pop(0);
	return NULL;
}

SCENARIO(a_pending_cancellation_acts_at_the_next_point)
{
	int fd = create("file");
	pthread_t thread;

	MUST(sem_init(&ready, 0, 0));
	make_pipe();
	thread = start_thread(write_while_cancelled, &fd);
	await_ready();
	await_blocked(getpid(), "pipe_read");
	ASSURE(!pthread_cancel(thread));
	send_bytes();
	SHOW(join(thread) == PTHREAD_CANCELED);
	SHOW(lseek(fd, 0, SEEK_END));
	SHOW(rmdir("no cancellation point"));
}

static int cleanups;

static void count_cleanup(void *fd)
{
	cleanups += lseek(*(int *)fd, 5, SEEK_SET) == 5;
}

static void *call_forever(void *asynchronous)
{
	pthread_cleanup_push(count_cleanup, &ends[0]);
	if (asynchronous)
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (int calls = 0;; calls++) {
		if (asynchronous)
			getppid();
		else
			MUST(pwrite(ends[0], "x", 1, 0));
		if (calls == 5)
			sem_post(&ready);
	}
	pthread_cleanup_pop(0);
	return NULL;
}

SCENARIO(cancellation_at_any_moment_runs_the_cleanup)
{
	int cancelled = 0;

	MUST(sem_init(&ready, 0, 0));
	ends[0] = create("file");
	for (long round = 0; round < 20; round++) {
		pthread_t thread = start_thread(call_forever, (void *)(round % 2));

		await_ready();
		ASSURE(!pthread_cancel(thread));
		cancelled += join(thread) == PTHREAD_CANCELED;
	}
	SHOW(cancelled);
	SHOW(cleanups);
	prove_forwarding();
}

static void say_goodbye(void)
{
	say("atexit ran");
}

static void *outlive_main(void *main_thread)
{
	prove_forwarding();
	MUST(sem_post(&ready));
	SHOW(join(*(pthread_t *)main_thread));
	SHOW(write(create("file"), "after", 5));
	SHOW(access("file", R_OK));
	prove_forwarding();
	return NULL;
}

SCENARIO(the_process_goes_on_after_pthread_exit_from_main)
{
	static pthread_t main_thread;
	pid_t child;

	IN_CHILD(child) {
		MUST(sem_init(&ready, 0, 0));
		atexit(say_goodbye);
		prove_forwarding();
		main_thread = pthread_self();
		start_thread(outlive_main, &main_thread);
		await_ready();
		pthread_exit((void *)7);
	}
	show_end(child);
}

static void *append_once(void *prove)
{
	MUST(write(ends[0], "x", 1));
	if (prove)
		prove_forwarding();
	MUST(sem_post(&ready));
	return NULL;
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int lines = 0, c;

	ASSURE(maps);
	while ((c = getc(maps)) != EOF)
		lines += c == '\n';
	fclose(maps);
	return lines;
}

SCENARIO(a_thousand_threads_come_and_go)
{
	enum {
		WAVES = 50,
		WAVE = 20
	};

	MUST(sem_init(&ready, 0, 0));
	ends[0] = MUST(open("file", O_WRONLY | O_CREAT | O_APPEND, 0600));
	for (int wave = 0; wave < WAVES; wave++) {
		pthread_t threads[WAVE];

		for (int i = 0; i < WAVE; i++) {
			bool prove = !i && wave % 10 == 9;

			threads[i] = start_thread(append_once, prove ? &wave : NULL);
			if (i % 2)
				ASSURE(!pthread_detach(threads[i]));
		}
		for (int i = 0; i < WAVE; i++) {
			await_ready();
			if (i % 2 == 0)
				join(threads[i]);
		}
	}
	SHOW(lseek(ends[0], 0, SEEK_END));
	/* Either kind of thread, if it left its ring mapped, would leave 500. */
	SHOW(count_mappings() < 400);
}

static void *use_own_file(void *name)
{
	int fd = create(name);
	long wrong = 0;

	for (long i = 0; i < 50; i++) {
		long back;

		wrong += write(fd, &i, sizeof(i)) != sizeof(i);
		wrong += pread(fd, &back, sizeof(i), i * sizeof(i)) < 0;
		wrong += back != i;
		wrong += access(i % 2 ? "missing" : "a/b", F_OK) != -1;
		wrong += errno != (i % 2 ? ENOENT : ENOTDIR);
	}
	prove_forwarding();
	return (void *)wrong;
}

SCENARIO(busy_threads_each_get_their_own_results)
{
	static char *const names[] = { "a", "b", "c", "d" };
	pthread_t threads[COUNT(names)];

	create("a");
	for (size_t i = 0; i < COUNT(names); i++)
		threads[i] = start_thread(use_own_file, names[i]);
	for (size_t i = 0; i < COUNT(names); i++)
		SHOW(join(threads[i]));
}
