// SPDX-License-Identifier: MIT
/* Signals that arrive during calls, and signals that calls raise. */
#include <poll.h>
#include <setjmp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>
#include <time.h>

#include "diff_blockers.h"

static int handled[2];
static volatile sig_atomic_t signals_seen;
static sigjmp_buf escape;

static void announce(int signal UNUSED)
{
	post(handled);
}

static const struct blocker *chosen;

static void call_chosen(void)
{
	show(chosen->name, chosen->call());
	prove_forwarding();
}

static pid_t block_child(const struct blocker *blocker)
{
	pid_t child;

	blocker->prepare();
	chosen = blocker;
	IN_CHILD(child)
		run_on_thread(call_chosen);
	await_blocked(child, blocker->sleeps_in);
	return child;
}

/* Blocks a child in each call, signals it, and only then releases the call. */
static void interrupt_each(void (*handler)(int), int flags)
{
	pid_t child;

	MUST(pipe(handled));
	handle(SIGUSR1, handler, flags);
	FOR_EACH_BLOCKER(blocker) {
		child = block_child(blocker);
		MUST(kill(child, SIGUSR1));
		await(handled);
		blocker->release();
		show_end(child);
		close_ends();
	}
}

SCENARIO(a_handler_interrupts_each_blocked_call)
{
	interrupt_each(announce, 0);
}

SCENARIO(sa_restart_restarts_those_that_a_trap_would)
{
	interrupt_each(announce, SA_RESTART);
}

static void fork_and_return(int signal UNUSED)
{
	pid_t child = MUST(fork());

	if (child) {
		show_end(child);
		post(handled);
	}
}

SCENARIO(a_child_forked_in_a_handler_returns_to_the_call)
{
	interrupt_each(fork_and_return, 0);
}

SCENARIO(stop_and_continue_leave_blocked_calls_as_a_trap_would)
{
	pid_t child;

	FOR_EACH_BLOCKER(blocker) {
		/* Linux gives EINTR here and the scheduler does not, as docs/threads.md says. */
		if (getenv("DIFF_IN_THREAD") && blocker->prepare == make_sockets_with_timeout)
			continue;
		child = block_child(blocker);
		MUST(kill(child, SIGSTOP));
		show_wait(child, WUNTRACED);
		blocker->release();
		MUST(kill(child, SIGCONT));
		show_end(child);
		close_ends();
	}
}

SCENARIO(a_fatal_signal_ends_a_blocked_call)
{
	pid_t child;

	prove_forwarding();
	FOR_EACH_BLOCKER(blocker) {
		child = block_child(blocker);
		MUST(kill(child, SIGTERM));
		show_end(child);
		close_ends();
	}
}

static void name_signal(int signal)
{
	say("handler for signal %d", signal);
	prove_forwarding();
}

static void name_signal_and_release(int signal)
{
	name_signal(signal);
	send_bytes();
}

/* The second signal's handler runs first, on top of the first's. */
SCENARIO(the_first_of_two_signals_decides_about_restarting)
{
	pid_t child;

	for (int first_restarts = 0; first_restarts < 2; first_restarts++) {
		handle(SIGUSR1, name_signal_and_release, first_restarts ? SA_RESTART : 0);
		handle(SIGUSR2, name_signal, first_restarts ? 0 : SA_RESTART);
		make_pipe();
		IN_CHILD(child)
			SHOW(call_read());
		await_blocked(child, "pipe_read");
		MUST(kill(child, SIGSTOP));
		show_wait(child, WUNTRACED);
		MUST(kill(child, SIGUSR1));
		MUST(kill(child, SIGUSR2));
		MUST(kill(child, SIGCONT));
		show_end(child);
	}
}

SCENARIO(an_interrupted_transfer_returns_its_part)
{
	static char large[1 << 18];
	int waiting;
	pid_t child;

	MUST(pipe(handled));
	handle(SIGUSR1, announce, SA_RESTART);
	make_pipe();
	IN_CHILD(child)
		SHOW(write(ends[1], large, sizeof(large)));
	await_blocked(child, "pipe_write");
	MUST(kill(child, SIGUSR1));
	show_end(child);
	MUST(ioctl(ends[0], FIONREAD, &waiting));
	SHOW(waiting);

	make_sockets();
	send_bytes();
	IN_CHILD(child)
		SHOW(recv(ends[0], large, sizeof(large), MSG_WAITALL));
	await_blocked(child, "unix_stream_read");
	MUST(kill(child, SIGUSR1));
	show_end(child);
	prove_forwarding();
}

static void jump_out(int signal UNUSED)
{
	siglongjmp(escape, 1);
}

SCENARIO(siglongjmp_leaves_no_read_behind)
{
	static char abandoned[16] = "untouched";
	pid_t child;

	handle(SIGUSR1, jump_out, 0);
	make_pipe();
	IN_CHILD(child) {
		if (!sigsetjmp(escape, 1))
			SHOW(read(ends[0], abandoned, 8));
		send_bytes();
		prove_forwarding();
		SHOW(call_read());
		say("%s, %s", abandoned, bytes);
	}
	await_blocked(child, "pipe_read");
	MUST(kill(child, SIGUSR1));
	show_end(child);
}

static timer_t make_timer(int signal)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };
	timer_t timer;

	MUST(timer_create(CLOCK_MONOTONIC, &event, &timer));
	return timer;
}

/* Soon, after a delay that differs from round to round, times @stretch. */
static struct itimerspec some_moment(int round, long stretch)
{
	struct itimerspec when = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &when.it_value);
	when.it_value.tv_nsec += (50000 + round * 7919 % 200000) * stretch;
	when.it_value.tv_sec += when.it_value.tv_nsec / 1000000000;
	when.it_value.tv_nsec %= 1000000000;
	return when;
}

/* A read that has had its effect shows in the buffer, even after a jump. */
SCENARIO(siglongjmp_at_any_moment_loses_no_byte)
{
	enum {
		ROUNDS = 100
	};
	static volatile long expected, wrong, stretch;
	static volatile int round;
	timer_t timer = make_timer(SIGALRM);
	pid_t writer;

	make_pipe();
	IN_CHILD(writer) {
		static unsigned char cycle[255 * 16];

		for (size_t i = 0; i < sizeof(cycle); i++)
			cycle[i] = i % 255 + 1;
		for (;;)
			MUST(write(ends[1], cycle, sizeof(cycle)));
	}
	handle(SIGALRM, jump_out, 0);
	set_blocked(SIGALRM, true);
	for (round = 0; round < ROUNDS; round++) {
		static volatile unsigned char got[1 << 12];
		struct itimerspec when;

		/* On a slow machine, the delay grows until a read fits into it. */
		stretch += !expected;
		memset((void *)got, 0, sizeof(got));
		when = some_moment(round, stretch);
		if (!sigsetjmp(escape, 1)) {
			MUST(timer_settime(timer, TIMER_ABSTIME, &when, NULL));
			set_blocked(SIGALRM, false);
			for (size_t i = 0; i < sizeof(got) - 1; i++)
				MUST(read(ends[0], (void *)&got[i], 1));
			pause();
		}
		for (size_t i = 0; got[i]; i++)
			wrong += got[i] != expected++ % 255 + 1;
	}
	SHOW(wrong);
	SHOW(expected > 0);
	prove_forwarding();
	MUST(kill(writer, SIGKILL));
	show_end(writer);
}

static int handler_log;

static void append_a_byte(int signal UNUSED)
{
	ASSURE(write(handler_log, "h", 1) == 1);
	__atomic_add_fetch(&signals_seen, 1, __ATOMIC_RELAXED);
}

/* Two timers with the same deadline put one handler on top of the other. */
SCENARIO(calls_and_handlers_that_make_calls_each_run_once)
{
	enum {
		ROUNDS = 100
	};
	timer_t timers[] = { make_timer(SIGUSR1), make_timer(SIGUSR2) };
	int fd = create("main");
	long offset = 0, wrong = 0;

	handler_log = create("handlers");
	handle(SIGUSR1, append_a_byte, 0);
	handle(SIGUSR2, append_a_byte, SA_RESTART);
	for (int round = 1; round <= ROUNDS; round++) {
		struct itimerspec when = some_moment(round, 1);

		for (int i = 0; i < 2; i++)
			MUST(timer_settime(timers[i], TIMER_ABSTIME, &when, NULL));
		while (signals_seen < 2 * round) {
			wrong += write(fd, "abc", 3) != 3;
			offset += 10;
			wrong += lseek(fd, 7, SEEK_CUR) != offset;
		}
	}
	SHOW(wrong);
	SHOW(lseek(handler_log, 0, SEEK_END));
	prove_forwarding();
}

static void count_signal(int signal UNUSED)
{
	signals_seen++;
}

static long count_interruptions(long (*call)(void))
{
	timer_t timer = make_timer(SIGALRM);
	long interruptions = 0;

	signals_seen = 0;
	for (int round = 1; round <= 100; round++) {
		struct itimerspec when = some_moment(round, 1);

		MUST(timer_settime(timer, TIMER_ABSTIME, &when, NULL));
		while (signals_seen < round)
			interruptions += call() < 0 && errno == EINTR;
	}
	return interruptions;
}

static long read_nothing(void)
{
	return read(ends[0], bytes, 0);
}

static long read_the_wrong_end(void)
{
	return read(ends[1], bytes, 1);
}

static long collect_urgent_data(void)
{
	return recv(ends[0], bytes, 1, MSG_OOB);
}

/* Returns what the second write does, which finds the first one's byte. */
static long pass_two_bytes(void)
{
	long first = write(ends[1], "a", 1), second = first < 0 ? first : write(ends[1], "b", 1);

	if (first > 0)
		MUST(read(ends[0], bytes, second > 0 ? 2 : 1));
	return second;
}

/* poll() finds none of these files ready. */
SCENARIO(a_call_that_need_not_wait_is_never_interrupted)
{
	struct pollfd room = { .events = POLLOUT };
	struct termios modes;

	handle(SIGALRM, count_signal, 0);
	make_pipe();
	SHOW(count_interruptions(read_nothing));
	SHOW(count_interruptions(read_the_wrong_end));
	MUST(fcntl(ends[1], F_SETPIPE_SZ, sizeof(bytes)));
	SHOW(count_interruptions(pass_two_bytes));

	make_sockets();
	SHOW(count_interruptions(collect_urgent_data));
	for (room.fd = ends[1]; MUST(poll(&room, 1, 0));)
		MUST(write(ends[1], "x", 1));
	SHOW(count_interruptions(pass_two_bytes));

	ends[1] = MUST(posix_openpt(O_RDWR | O_NOCTTY));
	MUST(unlockpt(ends[1]));
	ends[0] = MUST(open(ptsname(ends[1]), O_RDWR | O_NOCTTY));
	MUST(tcgetattr(ends[0], &modes));
	cfmakeraw(&modes);
	modes.c_cc[VMIN] = 0;
	MUST(tcsetattr(ends[0], TCSANOW, &modes));
	SHOW(count_interruptions(call_read));
	prove_forwarding();
}

static char other_stack[32768];

static void describe_stack(int signal)
{
	stack_t stack;

	MUST(sigaltstack(NULL, &stack));
	SHOW(stack.ss_flags);
	SHOW((size_t)((char *)&stack - other_stack) < sizeof(other_stack));
	name_signal(signal);
}

SCENARIO(a_handler_runs_on_its_alternate_stack)
{
	stack_t stack = { .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	pid_t child;

	MUST(sigaltstack(&stack, NULL));
	handle(SIGUSR1, describe_stack, SA_ONSTACK);
	make_locked_file();
	IN_CHILD(child) {
		SHOW(call_flock());
		describe_stack(0);
	}
	await_blocked(child, "sys_flock");
	MUST(kill(child, SIGUSR1));
	show_end(child);
}

static void describe_delivery(int signal, siginfo_t *info, void *context)
{
	const ucontext_t *interrupted = context;
	sigset_t now;

	MUST(sigprocmask(SIG_BLOCK, NULL, &now));
	say("signal %d, code %d, value %d", signal, info->si_code, info->si_value.sival_int);
	for (int other = 1; other < 32; other++)
		if (sigismember(&now, other))
			say("%d is blocked, and was: %d", other,
			    sigismember(&interrupted->uc_sigmask, other));
}

SCENARIO(handlers_get_their_arguments_masks_and_flags)
{
	struct sigaction old, action = {
		.sa_sigaction = describe_delivery,
		.sa_flags = SA_SIGINFO | SA_RESETHAND | SA_RESTART,
	};
	pid_t child;

	sigaddset(&action.sa_mask, SIGHUP);
	MUST(sigaction(SIGUSR1, &action, NULL));
	set_blocked(SIGINT, true);
	make_locked_file();
	IN_CHILD(child) {
		SHOW(call_flock());
		MUST(sigaction(SIGUSR1, NULL, &old));
		SHOW(old.sa_handler == SIG_DFL);
	}
	await_blocked(child, "sys_flock");
	MUST(kill(child, SIGSTOP));
	show_wait(child, WUNTRACED);
	MUST(sigqueue(child, SIGUSR1, (union sigval){ .sival_int = 42 }));
	unlock();
	MUST(kill(child, SIGCONT));
	show_end(child);

	MUST(sigaction(SIGUSR1, NULL, &old));
	SHOW(old.sa_sigaction == describe_delivery);
	SHOW(old.sa_flags);
	SHOW(sigismember(&old.sa_mask, SIGHUP));
	SHOW(sigaction(SIGKILL, &action, NULL));
	SHOW(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, 8));
	SHOW(syscall(SYS_rt_sigaction, SIGUSR1, NULL, 8, 8));
	SHOW(syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, 4));
	prove_forwarding();
}

static pid_t raiser;
static int raised;
static long (*raising_call)(void);

static void describe_raised(int signal, siginfo_t *info, void *context UNUSED)
{
	say("signal %d, code %d, from itself: %d, in the caller: %d", signal, info->si_code,
	    info->si_pid == getpid(), raiser == syscall(SYS_gettid));
	signals_seen++;
}

static void *raise_by_calling(void *block)
{
	sigset_t pending;
	long result;
	int seen;

	raiser = syscall(SYS_gettid);
	set_blocked(raised, block);
	prove_forwarding();
	result = raising_call();
	seen = signals_seen;
	show("the call", result);
	SHOW(seen);
	MUST(sigpending(&pending));
	SHOW(sigismember(&pending, raised));
	set_blocked(raised, false);
	return NULL;
}

/* From a second thread, since the kernel would rather signal the first. */
static void under_each_disposition(int signal, long (*call)(void))
{
	static const char *const names[] = { "default", "ignored", "handled", "blocked" };
	struct sigaction action = { .sa_sigaction = describe_raised, .sa_flags = SA_SIGINFO };
	struct rlimit no_core = { 0, 0 };
	pid_t child;

	MUST(setrlimit(RLIMIT_CORE, &no_core));
	raised = signal;
	raising_call = call;
	for (size_t way = 0; way < COUNT(names); way++) {
		say("%s", names[way]);
		IN_CHILD(child) {
			handle(signal, way ? SIG_IGN : SIG_DFL, 0);
			if (way >= 2)
				MUST(sigaction(signal, &action, NULL));
			join(start_thread(raise_by_calling, way == 3 ? &way : NULL));
		}
		show_end(child);
	}
}

static long write_to_no_one(void)
{
	close(ends[0]);
	return write(ends[1], "x", 1);
}

static long write_to_closed_pipe(void)
{
	make_pipe();
	return write_to_no_one();
}

static long write_to_closed_socket(void)
{
	make_sockets();
	return write_to_no_one();
}

static long write_past_the_limit(void)
{
	struct rlimit limit = { 4, 4 };
	int fd = create("limited");

	MUST(setrlimit(RLIMIT_FSIZE, &limit));
	SHOW(write(fd, "too long", 8));
	return write(fd, "x", 1);
}

SCENARIO(sigpipe_reaches_the_writer_before_it_returns)
{
	under_each_disposition(SIGPIPE, write_to_closed_pipe);
	under_each_disposition(SIGPIPE, write_to_closed_socket);
	make_sockets();
	close(ends[0]);
	SHOW(send(ends[1], "x", 1, MSG_NOSIGNAL));
}

SCENARIO(sigxfsz_reaches_the_writer_before_it_returns)
{
	under_each_disposition(SIGXFSZ, write_past_the_limit);
}

static void take_foreground(int terminal, pid_t group)
{
	set_blocked(SIGTTOU, true);
	MUST(tcsetpgrp(terminal, group));
	set_blocked(SIGTTOU, false);
}

static void act_as_shell(int master)
{
	struct termios modes;
	int terminal, go[2];
	pid_t job;

	MUST(setsid());
	prove_forwarding();
	terminal = MUST(open(ptsname(master), O_RDWR));
	SHOW(tcgetpgrp(terminal) == getpid());
	SHOW(open("/dev/tty", O_RDWR));
	MUST(tcgetattr(terminal, &modes));
	modes.c_lflag |= TOSTOP;
	MUST(tcsetattr(terminal, TCSANOW, &modes));
	MUST(pipe(go));

	IN_CHILD(job) {
		MUST(setpgid(0, 0));
		prove_forwarding();
		set_blocked(SIGTTIN, true);
		SHOW(read(terminal, bytes, 16));
		set_blocked(SIGTTIN, false);
		SHOW(read(terminal, bytes, 16));
		raise(SIGSTOP);
		SHOW(write(terminal, "output", 6));
		SHOW(read(go[0], bytes, 1));
	}
	show_wait(job, WUNTRACED);
	take_foreground(terminal, job);
	MUST(write(master, "input\n", 6));
	MUST(kill(job, SIGCONT));
	show_wait(job, WUNTRACED);
	take_foreground(terminal, getpid());
	MUST(kill(job, SIGCONT));
	show_wait(job, WUNTRACED);
	take_foreground(terminal, job);
	MUST(kill(job, SIGCONT));

	await_blocked(job, "pipe_read");
	MUST(write(master, &modes.c_cc[VSUSP], 1));
	show_wait(job, WUNTRACED);
	MUST(kill(job, SIGCONT));
	MUST(write(master, &modes.c_cc[VINTR], 1));
	show_end(job);
}

SCENARIO(a_terminal_controls_its_jobs)
{
	int master = MUST(posix_openpt(O_RDWR | O_NOCTTY));
	pid_t shell;

	MUST(unlockpt(master));
	IN_CHILD(shell)
		act_as_shell(master);
	show_end(shell);
}
