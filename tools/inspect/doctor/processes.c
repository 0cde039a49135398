// SPDX-License-Identifier: MIT
/* Whether the process that the user has named, and its descendants, are on memsc. */
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "cli.h"
#include "layout.h"
#include "obstacle.h"
#include "standing.h"
#include "tree.h"

/* Processes that are alike, which get one finding. */
struct alike {
	struct standing standing;
	pid_t first;
	size_t count;
	bool has_busiest;
};

static void check_confinement(const struct subject *subject, bool uses_device)
{
	const char *tracer = subject_field(subject, "TracerPid");

	if (strtol(tracer, NULL, 10))
		found_problem("tracer", format("process %s traces it, so its calls trap", tracer),
			      obstacle_fix(MEMSC_BOUNCE_TRACED));
	if (!subject_is_filtered(subject))
		found_ok("seccomp", format("%s is under no filter", subject->name));
	else if (uses_device)
		found_ok("seccomp", format("%s uses the module under its filter", subject->name));
	else
		found_note("seccomp",
			   format("%s has a filter, which may keep memsc out", subject->name),
			   obstacle_fix(MEMSC_BOUNCE_SECCOMP));
}

/* `memsc run --stats` stays as its program's parent. */
static bool is_memsc_itself(const struct standing *standing)
{
	return standing->path && !strcmp(standing->path, layout_path(LAYOUT_COMMAND));
}

/* Fills @groups, and returns their number. */
static size_t group_members(const struct tree *tree, pid_t busiest, struct alike *groups)
{
	size_t count = 0;

	for (size_t i = 0; i < tree->count; i++) {
		struct subject subject = subject_of(tree->members[i].pid);
		struct standing standing = standing_of(&subject);
		struct alike *group = groups;

		if ((i && standing.kind == STANDING_NO_PROGRAM) ||
		    (tree->count > 1 && is_memsc_itself(&standing)))
			continue;
		while (group < groups + count && strcmp(group->standing.text, standing.text) != 0)
			group++;
		if (group == groups + count)
			groups[count++] =
				(struct alike){ .standing = standing, .first = subject.pid };
		group->count++;
		group->has_busiest |= subject.pid == busiest;
	}
	return count;
}

static void report(const struct alike *group, bool is_alone, bool matters)
{
	const char *text = group->standing.text;

	if (group->count > 1)
		text = format("%d and %zu more: %s", group->first, group->count - 1, text);
	else if (!is_alone)
		text = format("%d: %s", group->first, text);
	if (group->standing.kind == STANDING_SERVED)
		found_ok("process", text);
	else
		(matters ? found_problem : found_note)("process", text, group->standing.fix);
}

void check_processes(pid_t root, const struct subject *busiest)
{
	struct tree tree = tree_of(root);
	struct alike *groups = allocated(calloc(tree.count + 1, sizeof(*groups)));
	size_t count = group_members(&tree, busiest->pid, groups);
	struct standing standing = standing_of(busiest);
	bool any_served = false;

	if (!count)
		found_problem("process", "it has ended", "name a running program's process");
	for (size_t i = 0; i < count; i++)
		any_served |= groups[i].standing.kind == STANDING_SERVED;
	/* A shell above the server need not be on memsc, and neither need an idle helper. */
	for (size_t i = 0; i < count; i++)
		report(&groups[i], tree.count == 1,
		       !any_served || (groups[i].has_busiest && busiest->pid != root));
	if (standing.path && !is_memsc_itself(&standing)) {
		check_confinement(busiest, subject_mappings(busiest) & (MAPS_RING | MAPS_OUTBOX));
		check_threads(busiest, &(struct program){ standing.path, standing.path,
							  .kind = standing.binary });
	}
	free(groups);
	free(tree.members);
}
