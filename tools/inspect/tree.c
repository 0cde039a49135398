// SPDX-License-Identifier: MIT
#include "tree.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"
#include "text.h"
#include "textio.h"

pid_t parse_process(const char *text)
{
	pid_t pid = (pid_t)parse_number("PID", text, 1, INT_MAX);
	char *status = read_text("/proc/%d/status", pid);
	const char *line = strstr(status ?: "", "\nTgid:");
	long process = line ? strtol(line + strlen("\nTgid:"), NULL, 10) : pid;

	free(status);
	if (process != pid)
		die("%d is a thread of process %ld; name that instead", pid, process);
	return pid;
}

static void append(struct tree *tree, struct tree_member member)
{
	/* The array doubles whenever its length is a power of two. */
	if (!(tree->count & (tree->count - 1)))
		tree->members =
			allocated(reallocarray(tree->members, 2 * tree->count + 1, sizeof(member)));
	tree->members[tree->count++] = member;
}

static void append_if_present(struct tree *tree, pid_t pid)
{
	enum {
		PARENT = 4,
		CHILDREN_USER = 16,
		CHILDREN_SYSTEM = 17
	};
	char *text = read_text("/proc/%d/stat", pid);
	/* The second field is the name, which may hold spaces and brackets. */
	char *rest = text ? strrchr(text, ')') : NULL;
	long fields[CHILDREN_SYSTEM + 1] = { 0 };

	for (int number = 2; rest && number <= CHILDREN_SYSTEM; number++)
		fields[number] = strtol(strsep(&rest, " "), NULL, 10);
	if (rest)
		append(tree, (struct tree_member){
				     pid, (pid_t)fields[PARENT],
				     (double)(fields[CHILDREN_USER] + fields[CHILDREN_SYSTEM]) /
					     (double)sysconf(_SC_CLK_TCK) });
	free(text);
}

struct tree tree_of(pid_t root)
{
	struct tree all = { 0 }, tree = { 0 };
	DIR *directory = opendir("/proc");
	const struct dirent *entry;

	if (!directory)
		die_errno("cannot read /proc");
	while ((entry = readdir(directory))) {
		pid_t pid = (pid_t)memsc_parse_number(entry->d_name, INT_MAX);

		if (pid > 0 && pid != root && pid != getpid())
			append_if_present(&all, pid);
	}
	closedir(directory);

	append_if_present(&tree, root);
	for (size_t parent = 0; parent < tree.count; parent++)
		for (size_t i = 0; i < all.count; i++)
			if (all.members[i].parent == tree.members[parent].pid)
				append(&tree, all.members[i]);
	free(all.members);
	return tree;
}

double process_cpu(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec + time.tv_nsec / 1e9;
}

double tree_cpu(const struct tree *tree)
{
	double sum = 0;

	for (size_t i = 0; i < tree->count; i++)
		sum += process_cpu(tree->members[i].pid) + tree->members[i].reaped_cpu;
	return sum;
}
