// SPDX-License-Identifier: MIT
#include "remote.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "clock.h"
#include "domains.h"
#include "inspect.h"
#include "memsc_domains.h"
#include "textio.h"
#include "tree.h"

struct remote_thread {
	pid_t pid, tid;
	unsigned long calls, ticks;
	char *domain, *command;
};

struct remote_sample {
	__u64 ns, ticks;
	struct remote_thread *threads;
	size_t count;
};

static bool is_wanted(const struct tree *tree, pid_t pid)
{
	for (size_t i = 0; tree && i < tree->count; i++)
		if (tree->members[i].pid == pid)
			return true;
	return !tree;
}

/* A thread that has ended has no name, and is left out. */
static void add_domain(struct remote_sample *sample, int fd, const char *domain,
		       const struct tree *tree)
{
	static struct memsc_remote_counter counters[MEMSC_REMOTE_COUNTERS];

	if (read(fd, counters, sizeof(counters)) != sizeof(counters))
		return;
	for (const struct memsc_remote_counter *at = counters; at < counters + ARRAY_SIZE(counters);
	     at++) {
		pid_t pid = (pid_t)(at->thread >> 32), tid = (pid_t)at->thread;
		char *name = pid && is_wanted(tree, pid) ?
				     read_text("/proc/%d/task/%d/comm", pid, tid) :
				     NULL;

		if (!name)
			continue;
		sample->threads = allocated(
			reallocarray(sample->threads, sample->count + 1, sizeof(*sample->threads)));
		sample->threads[sample->count++] = (struct remote_thread){
			pid, tid, at->calls, at->ticks, printable(domain), printable(name),
		};
		free(name);
	}
}

static struct remote_sample take_sample(const char *directory, pid_t root)
{
	struct remote_sample sample = { memsc_now(), memsc_ticks(), NULL, 0 };
	struct tree tree = root ? tree_of(root) : (struct tree){ 0 };
	DIR *entries = opendir(directory);
	struct dirent *entry;

	if (!entries)
		die_errno("cannot read %s", directory);
	while ((entry = readdir(entries))) {
		char *suffix = strchr(entry->d_name, '.');
		int fd;

		if (!suffix || strcmp(suffix, MEMSC_COUNTERS_SUFFIX) != 0)
			continue;
		fd = openat(dirfd(entries), entry->d_name, O_RDONLY | O_CLOEXEC);
		*suffix = '\0';
		add_domain(&sample, fd, entry->d_name, root ? &tree : NULL);
		close(fd);
	}
	closedir(entries);
	free(tree.members);
	return sample;
}

static void free_sample(struct remote_sample *sample)
{
	for (size_t i = 0; i < sample->count; i++) {
		free(sample->threads[i].domain);
		free(sample->threads[i].command);
	}
	free(sample->threads);
}

static struct remote_thread change_since(const struct remote_sample *start,
					 struct remote_thread now)
{
	for (size_t i = 0; i < start->count; i++) {
		const struct remote_thread *then = &start->threads[i];

		if (then->tid != now.tid || then->calls > now.calls ||
		    strcmp(then->domain, now.domain) != 0)
			continue;
		now.calls -= then->calls;
		now.ticks -= then->ticks;
	}
	return now;
}

static double ns_per_tick(const struct remote_sample *start, const struct remote_sample *end)
{
	return (double)(end->ns - start->ns) / (double)(end->ticks - start->ticks);
}

static json_t *counts_as_json(const struct remote_thread *thread, double scale)
{
	return json_pack("{sI sI}", "calls", (json_int_t)thread->calls, "ns",
			 (json_int_t)(thread->ticks * scale));
}

static void print_as_json(const struct remote_sample *start, const struct remote_sample *end)
{
	double scale = ns_per_tick(start, end);
	json_t *threads = json_array();

	for (size_t i = 0; i < end->count; i++) {
		const struct remote_thread *total = &end->threads[i];
		struct remote_thread change = change_since(start, *total);

		json_array_append_new(
			threads, allocated(json_pack("{si si ss ss so so}", "pid", total->pid,
						     "tid", total->tid, "command", total->command,
						     "domain", total->domain, "interval",
						     counts_as_json(&change, scale), "total",
						     counts_as_json(total, scale))));
	}
	print_json(
		json_pack("{sf so}", "seconds", (end->ns - start->ns) / 1e9, "threads", threads));
}

static void print_as_table(const struct remote_sample *start, const struct remote_sample *end)
{
	double scale = ns_per_tick(start, end) / MEMSC_MICROSECOND;

	printf("%s%7s %7s %-15s %9s %9s %11s  %s%s\n", style(STYLE_BOLD), "PID", "TID", "COMMAND",
	       "CALLS/S", "US/CALL", "TOTAL", "DOMAIN", style(STYLE_PLAIN));
	for (size_t i = 0; i < end->count; i++) {
		const struct remote_thread *total = &end->threads[i];
		struct remote_thread change = change_since(start, *total);

		printf("%7d %7d %-15s %9.0f %9.1f %11lu  %s\n", total->pid, total->tid,
		       total->command, change.calls * 1e9 / (end->ns - start->ns),
		       change.ticks * scale / (change.calls ?: 1), total->calls, total->domain);
	}
	if (!end->count)
		puts("no thread uses a domain of yours");
}

int remote_stat(pid_t pid, double interval, long count, bool json)
{
	char *directory = domains_directory();
	struct remote_sample start = take_sample(directory, pid), end;

	if (pid && !start.count)
		errx(EXIT_NEGATIVE, "the tree of process %d has made no call to a domain of yours",
		     pid);
	for (long done = 0; (!count || done < count) && (!pid || start.count); done++) {
		sleep_seconds(interval);
		end = take_sample(directory, pid);
		(json ? print_as_json : print_as_table)(&start, &end);
		finish_output();
		free_sample(&start);
		start = end;
	}
	free_sample(&start);
	free(directory);
	return 0;
}
