// SPDX-License-Identifier: MIT
/* Whether memsc can serve the program that the user has named. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "cli.h"
#include "layout.h"
#include "obstacle.h"
#include "textio.h"

/* These start the program that matters with a new environment, or have a daemon start it. */
static const char *const launchers[] = {
	"doas", "docker", "pg_ctlcluster", "podman", "service", "sudo", "systemctl",
};

static bool is_launcher(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (!strcmp(basename(path), launchers[i]))
			return true;
	return false;
}

/* Returns whether memsc can serve it. */
static bool report_kind(const char *path, enum binary_kind kind)
{
	const char *obstacle = memsc_binary_obstacle(kind);

	if (kind == BINARY_STOCK_MUSL && access(layout_path(LAYOUT_MUSL_LOADER), R_OK))
		obstacle = "uses musl, but the patched musl is not installed";
	if (obstacle)
		found_problem("program", format("%s %s", path, obstacle), binary_fix(kind));
	else if (kind == BINARY_GLIBC)
		found_ok("program",
			 format("%s uses glibc, which the preload library serves", path));
	else if (kind == BINARY_STOCK_MUSL)
		found_ok("program", format("%s uses musl, which memsc run replaces", path));
	else
		found_ok("program",
			 format("%s has the patched musl, and needs no memsc run", path));
	return !obstacle;
}

void check_threads(const struct subject *subject, const struct program *program)
{
	static const struct program any = { .path = "a program", .kind = BINARY_PATCHED_MUSL };
	const char *fix, *obstacle;

	if (subject_setting(subject, MEMSC_SET_THREADS) <= 0)
		return;
	program = program ?: &any;
	obstacle = program_threads_obstacle(program, subject_is_filtered(subject), &fix);
	if (obstacle)
		found_problem(
			"threads",
			format("MEMSC_THREADS is set, but %s %s, so its threads stay ordinary",
			       program->path, obstacle),
			format("unset that, or %s", fix));
	else
		found_ok("threads", "MEMSC_THREADS is set, and applies to programs that use musl");
}

void check_program(char *name)
{
	struct subject self = subject_of(0);
	char *command[] = { name, NULL };
	struct program program;
	int error = program_find(&program, command);

	if (error) {
		found_problem(
			"program", format("cannot run '%s': %s", program.binary, strerror(error)),
			strchr(program.binary, '\r') ? "remove the CR from the script's #! line" :
			error == ENOENT		     ? "install it, or give its path" :
						       "name a file that you may execute");
	} else if (is_launcher(program.path)) {
		found_problem(
			"program",
			format("%s is a launcher that does not pass on the environment, which memsc needs",
			       program.path),
			"put memsc run after it, or use the drop-in service.conf; see \"Launchers\" in memsc(1)");
	} else if (report_kind(program.binary, program.kind)) {
		if (program.kind == BINARY_GLIBC)
			check_glibc();
		check_threads(&self, &program);
	}
}
