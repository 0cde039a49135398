// SPDX-License-Identifier: MIT
/* memsc run: starts a program with the preload library, or on the patched musl. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"
#include "counts.h"
#include "domains.h"
#include "layout.h"
#include "module.h"
#include "program.h"
#include "run_options.h"
#include "status.h"
#include "supervise.h"

#define PRELOAD_SEPARATORS ": "

static bool is_preloaded(const char *list, const char *library)
{
	while (*list) {
		size_t length = strcspn(list, PRELOAD_SEPARATORS);

		if (length == strlen(library) && !strncmp(list, library, length))
			return true;
		list += length + !!list[length];
	}
	return false;
}

static char *find_part(const char *file)
{
	char *path = layout_path(file);

	if (access(path, R_OK))
		die_errno("memsc is not completely built or installed: %s", path);
	return path;
}

/* Even if the program itself has no use for the library, its children may. */
static void preload(const char *file)
{
	char *library = find_part(file);
	const char *others = getenv("LD_PRELOAD") ?: "";

	if (strpbrk(library, PRELOAD_SEPARATORS))
		die("LD_PRELOAD cannot name '%s'; move memsc to a path with no space or colon",
		    library);
	/* It goes last, because the sanitizers' libraries insist on being first. */
	if (!is_preloaded(others, library)) {
		char *list = format("%s%s%s", others, *others ? ":" : "", library);

		export_variable("LD_PRELOAD", list);
		free(list);
	}
	free(library);
}

static void check_service(const struct program *program, bool required)
{
	const char *obstacle = memsc_binary_obstacle(program->kind);
	struct memsc_info info;

	if (obstacle && required)
		die("cannot serve %s: it %s", program->binary, obstacle);
	if (obstacle)
		warnx("%s %s; its own calls will trap", program->binary, obstacle);
	if (required && (obstacle = module_query(&info)))
		die("cannot serve %s: %s", program->binary, obstacle);
}

static void check_threads(const struct program *program, bool required)
{
	const char *fix,
		*obstacle =
			program_threads_obstacle(program, memsc_status_read().filters > 0, &fix);

	if (obstacle && required)
		die("cannot schedule the threads of %s: it %s; %s", program->path, obstacle, fix);
	if (obstacle)
		warnx("%s %s, so its own threads stay ordinary; %s", program->path, obstacle, fix);
}

static __attribute__((noreturn)) void cannot_run(const char *path, const char *script, int error)
{
	int status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	if (script && strchr(path, '\r'))
		errx(status, "cannot run '%s': its #! line ends in CRLF", script);
	if (script)
		errx(status, "cannot run '%s', the interpreter of '%s': %s", path, script,
		     strerror(error));
	errx(status, "cannot run '%s': %s", path, strerror(error));
}

static __attribute__((noreturn)) void execute(const char *path, char **arguments)
{
	execvp(path, arguments);
	cannot_run(path, NULL, errno);
}

static __attribute__((noreturn)) void execute_with_stats(const char *path, char **arguments)
{
	struct shared_counts counts = counts_share();
	char text[MEMSC_STATS_TEXT_SIZE];
	static struct memsc_stats stats;
	struct call_counts trapped;
	int status;
	pid_t child;

	export_variable(MEMSC_STATS_VARIABLE, counts.id);
	/* Else each process would also print a report of its own. */
	unsetenv("MEMSC_STATS");
	child = supervise_fork();
	if (!child)
		execute(path, arguments);
	if (child < 0)
		die_errno("cannot fork");

	status = supervise_wait(child);
	/* A daemon may still be counting. */
	stats = *counts.stats;
	trapped = counts_trapped(&stats);
	fwrite(text, 1, memsc_stats_format(&stats, ranking_text(&trapped, 0), text), stderr);
	supervise_exit(status);
}

int command_run(int argc, char **argv)
{
	struct run_options options = run_options_apply(argc, argv);
	struct program program;
	char **arguments, *path;
	int error;

	arguments = argv + optind;
	error = program_find(&program, arguments);
	if (error)
		cannot_run(program.binary, program.binary != program.path ? program.path : NULL,
			   error);
	if (options.in_domains)
		domains_check_program(&program);
	check_service(&program, options.required);
	if (options.scheduled)
		check_threads(&program, options.required);
	preload(options.in_domains ? LAYOUT_DOMAIN_CLIENT : LAYOUT_PRELOAD);

	path = program.path;
	if (program.kind == BINARY_STOCK_MUSL) {
		char *words[] = { find_part(LAYOUT_MUSL_LOADER),
				  "--argv0",
				  program.arguments[0],
				  "--execfn",
				  program.path,
				  "--",
				  program.binary };

		path = words[0];
		arguments = replace_first_word(program.arguments, words, ARRAY_SIZE(words));
	}
	if (options.counted)
		execute_with_stats(path, arguments);
	execute(path, arguments);
}
