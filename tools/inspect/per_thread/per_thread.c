// SPDX-License-Identifier: MIT
#include "per_thread.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "cli.h"
#include "clock.h"
#include "inspect.h"
#include "memsc_meter_abi.h"
#include "profile_output.h"
#include "textio.h"
#include "tree.h"

static __attribute__((noreturn)) void refuse(pid_t pid, int error)
{
	if (error == ESRCH)
		errx(EXIT_NEGATIVE, "there is no process %d", pid);
	if (error == EACCES || error == EPERM)
		errx(EXIT_NEGATIVE,
		     "you may not open perf events on process %d; that takes root, or a process of your own and kernel.perf_event_paranoid at 2 or below (it is %s)",
		     pid, read_text("/proc/sys/kernel/perf_event_paranoid") ?: "unknown");
	if (error == ENODEV)
		die("the loaded module has no meters; load the one of this version");
	if (error == EMFILE)
		die("cannot watch process %d: you have %d meters open already, or its threads need more descriptors than 'ulimit -Hn' allows",
		    pid, MEMSC_METERS_PER_USER);
	die("cannot watch process %d: %s", pid, strerror(error));
}

static struct memsc_meter *open_on_tree(pid_t pid, const struct events *events)
{
	struct memsc_meter *meter;
	int error = memsc_meter_open(&meter, pid);
	struct tree tree;

	if (error)
		refuse(pid, -error);
	tree = tree_of(pid);
	for (size_t i = 1; i < tree.count; i++) {
		error = memsc_meter_add_process(meter, tree.members[i].pid);
		if (error && error != -ESRCH)
			warnx("process %d is left out: %s", tree.members[i].pid, strerror(-error));
	}
	free(tree.members);
	events_count(events, meter);
	return meter;
}

/* Prints what has been used since @start. False if the meter has overflowed. */
static bool report(struct memsc_meter *meter, const struct events *events, __u64 start, bool json)
{
	struct memsc_reading reading;
	int error = memsc_meter_read(meter, &reading);
	struct profile profile;
	bool fits;

	if (error)
		die("cannot read the meter: %s", strerror(-error));
	profile = profile_make(&reading, events, (double)(memsc_now() - start) / MEMSC_SECOND);
	if (json)
		profile_print_json(&profile);
	else
		profile_print(&profile);
	finish_output();
	fits = !profile.overflow.ns;
	profile_free(&profile);
	return fits;
}

static int watch(pid_t pid, const struct events *events, double interval, long count, bool json)
{
	struct memsc_meter *meter = NULL;
	struct rlimit files;

	/* Each thread takes a descriptor for each event, and two more. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);

	for (long done = 0; !count || done < count; done++) {
		__u64 start;

		meter = meter ?: open_on_tree(pid, events);
		start = memsc_now();
		sleep_seconds(interval);
		if (done && !json)
			putchar('\n');
		/* A new meter has room again, as it lacks the threads that have exited. */
		if (!report(meter, events, start, json)) {
			memsc_meter_close(meter);
			meter = NULL;
		}
		if (kill(pid, 0) && errno == ESRCH)
			break;
	}
	memsc_meter_close(meter);
	return 0;
}

/* The command inherits this process's events, so it is followed from its first instruction. */
static int run(char **command, const struct events *events, bool json)
{
	struct child child = { .arguments = command, .keeps_input = true, .output = OUTPUT_SHOWN };
	struct memsc_meter *meter = open_on_tree(getpid(), events);
	__u64 start = memsc_now();
	struct ending ending = child_run(&child);

	report(meter, events, start, json);
	memsc_meter_close(meter);
	return WIFEXITED(ending.status) ? WEXITSTATUS(ending.status) :
					  128 + WTERMSIG(ending.status);
}

bool per_thread_takes(struct per_thread *request, char **operands)
{
	if (!request->wanted && request->events.count)
		die("events are counted only with --per-thread");
	if (!request->wanted)
		return false;
	if (!operands[0])
		die("--per-thread needs a PID, or a command after '--'");
	if (operands[0][strspn(operands[0], "0123456789 \t\r\n")])
		request->command = operands;
	else if (operands[1])
		die("'%s' is one too many; name the topmost process", operands[1]);
	else
		request->pid = parse_number("PID", operands[0], 1, INT_MAX);
	return true;
}

int per_thread_stat(const struct per_thread *request, double interval, long count, bool json)
{
	if (request->command)
		return run(request->command, &request->events, json);
	return watch(request->pid, &request->events, interval, count, json);
}
