// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"
#include "counts.h"
#include "cpulist.h"
#include "layout.h"
#include "module.h"
#include "program.h"
#include "supervise.h"
#include "threadcount.h"

#define PRELOAD_SEPARATORS ": "

static const char help[] =
	"usage: memsc run [OPTION...] [--] CMD [ARGUMENT...]\n"
	"\n"
	"Runs CMD and its children with their system calls served by kernel workers.\n"
	"\n"
	"  --sends auto     defer TCP sends while CMD is the bottleneck (default)\n"
	"  --sends defer    defer them whenever that is possible\n"
	"  --sends direct   never defer them\n"
	"  --policy auto    forward the calls of threads confined to isolated CPUs (default)\n"
	"  --policy always  forward every thread's calls, even where traps are faster\n"
	"  --wait sleep     spin briefly for a result, then sleep (default)\n"
	"  --wait spin      never sleep, and forward calls that block; for isolated cores\n"
	"  --spin-cpus LIST do that only in the threads that are confined to these CPUs\n"
	"  --cpus LIST      run CMD on these CPUs, such as 0,2-3\n"
	"  --threads N|auto run a musl program's threads on N kernel threads, or one a CPU\n"
	"  --require        fail, with the reason, if memsc cannot serve CMD\n"
	"  --stats          count deferred, forwarded and trapped calls, on stderr\n"
	"  -h, --help       print this\n"
	"\n"
	"The defaults come from MEMSC_SENDS, MEMSC_POLICY, MEMSC_WAIT, MEMSC_SPIN_CPUS,\n"
	"MEMSC_CPUS, MEMSC_THREADS, MEMSC_REQUIRE=1 and MEMSC_STATS=1. The exit status is\n"
	"CMD's, or 125 if memsc fails, 126 if CMD cannot be run, 127 if it is not found.\n"
	"\n"
	"Examples:\n"
	"  memsc run -- redis-server\n"
	"  memsc run --stats -- ls -lR /usr/include\n"
	"  memsc run --require --policy always -- sha256sum disk.img\n"
	"  memsc run --cpus 2 --wait spin -- redis-server\n"
	"  memsc run --threads auto -- ./server\n";

struct setting {
	const char *value; /* null if not given */
	const char *source; /* the option or variable, for messages */
};

struct settings {
	struct setting policy, sends, wait, spin_cpus, cpus, threads, require, stats;
};

static struct setting from_variable(const char *name)
{
	const char *value = getenv(name);

	return (struct setting){ value && !is_word(value, "") ? value : NULL, name };
}

static void parse_options(int argc, char **argv, struct settings *settings)
{
	static const struct option options[] = {
		{ "policy", required_argument, NULL, 'p' },
		{ "sends", required_argument, NULL, 'd' },
		{ "wait", required_argument, NULL, 'w' },
		{ "spin-cpus", required_argument, NULL, 'S' },
		{ "cpus", required_argument, NULL, 'c' },
		{ "threads", required_argument, NULL, 't' },
		{ "require", no_argument, NULL, 'r' },
		{ "stats", no_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = next_option("run", argc, argv, options, false)) != -1) {
		switch (option) {
		case 'p':
			settings->policy = (struct setting){ optarg, "--policy" };
			break;
		case 'd':
			settings->sends = (struct setting){ optarg, "--sends" };
			break;
		case 'w':
			settings->wait = (struct setting){ optarg, "--wait" };
			break;
		case 'S':
			settings->spin_cpus = (struct setting){ optarg, "--spin-cpus" };
			break;
		case 'c':
			settings->cpus = (struct setting){ optarg, "--cpus" };
			break;
		case 't':
			settings->threads = (struct setting){ optarg, "--threads" };
			break;
		case 'r':
			settings->require = (struct setting){ "1", "--require" };
			break;
		case 's':
			settings->stats = (struct setting){ "1", "--stats" };
			break;
		default:
			fputs(help, stdout);
			exit(finish_output());
		}
	}
	if (optind == argc)
		die("no program given; see 'memsc run --help'");
}

static void export(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		die_errno("cannot set %s", name);
}

static void export_choice(const char *name, struct setting setting, const char *one,
			  const char *other)
{
	if (!setting.value)
		return;
	if (!is_word(setting.value, one) && !is_word(setting.value, other))
		die("%s must be %s or %s, not '%s'", setting.source, one, other, setting.value);
	export(name, is_word(setting.value, one) ? one : other);
}

static void export_sends(struct setting sends)
{
	static const char *const words[] = { "auto", "defer", "direct" };
	size_t i = 0;

	if (!sends.value)
		return;
	while (!is_word(sends.value, words[i]))
		if (++i == ARRAY_SIZE(words))
			die("%s must be auto, defer or direct, not '%s'", sends.source,
			    sends.value);
	export("MEMSC_SENDS", words[i]);
}

static bool is_on(struct setting setting)
{
	static const char *const words[] = { "0", "1", "no", "yes", "false", "true", "off", "on" };

	if (!setting.value)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (is_word(setting.value, words[i]))
			return i % 2;
	die("%s must be 0 or 1, not '%s'", setting.source, setting.value);
}

/* Returns whether threads are to be scheduled. */
static bool export_threads(struct setting threads)
{
	unsigned int count;

	if (!threads.value)
		return false;
	if (!memsc_parse_threads(threads.value, &count))
		die("%s must be " MEMSC_THREADS_EXPECTED ", not '%s'", threads.source,
		    threads.value);
#ifndef __x86_64__
	if (count)
		die("%s works only on x86-64", threads.source);
#endif
	export("MEMSC_THREADS", threads.value);
	return count;
}

static cpu_set_t parse_cpus(struct setting cpus)
{
	union {
		unsigned long words[MEMSC_CPU_WORDS];
		cpu_set_t set;
	} parsed;

	if (!memsc_parse_cpus(cpus.value, parsed.words))
		die("%s must be a list of CPUs below %d, such as 0,2-3, not '%s'", cpus.source,
		    MEMSC_MAX_CPUS, cpus.value);
	return parsed.set;
}

static void export_spin_cpus(struct setting cpus)
{
	cpu_set_t wanted;

	if (!cpus.value)
		return;
	wanted = parse_cpus(cpus);
	for (int cpu = get_nprocs_conf(); cpu < MEMSC_MAX_CPUS; cpu++)
		if (CPU_ISSET(cpu, &wanted))
			die("%s: this machine has no CPU %d", cpus.source, cpu);
	export("MEMSC_SPIN_CPUS", cpus.value);
}

/* The list is fixed at boot, and this spares each descendant reading it. */
static void export_isolated_cpus(void)
{
	struct setting given = from_variable("MEMSC_ISOLATED_CPUS");
	unsigned long mask[MEMSC_CPU_WORDS];
	char list[MEMSC_CPU_LIST_SIZE];

	if (given.value && !is_word(given.value, "none"))
		parse_cpus(given);
	if (!given.value && memsc_read_isolated(list) && (!*list || memsc_parse_cpus(list, mask)))
		export(given.source, *list ? list : "none");
}

static void place(struct setting cpus)
{
	cpu_set_t wanted, granted;

	if (!cpus.value)
		return;
	wanted = parse_cpus(cpus);
	CPU_ZERO(&granted);
	if (sched_setaffinity(0, sizeof(wanted), &wanted) ?
		    errno != EINVAL :
		    sched_getaffinity(0, sizeof(granted), &granted))
		die_errno("%s: cannot set the affinity", cpus.source);
	for (int cpu = 0; cpu < MEMSC_MAX_CPUS; cpu++)
		if (CPU_ISSET(cpu, &wanted) && !CPU_ISSET(cpu, &granted))
			die("%s: CPU %d is absent, offline or outside this process's cpuset",
			    cpus.source, cpu);
	/* Children inherit the affinity. The variable would undo a later change of it. */
	unsetenv("MEMSC_CPUS");
}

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
static void preload(void)
{
	char *library = find_part(LAYOUT_PRELOAD);
	const char *others = getenv("LD_PRELOAD") ?: "";

	if (strpbrk(library, PRELOAD_SEPARATORS))
		die("LD_PRELOAD cannot name '%s'; move memsc to a path with no space or colon",
		    library);
	/* It goes last, because the sanitizers' libraries insist on being first. */
	if (!is_preloaded(others, library)) {
		char *list = format("%s%s%s", others, *others ? ":" : "", library);

		export("LD_PRELOAD", list);
		free(list);
	}
	free(library);
}

static void check_service(const struct program *program, bool required)
{
	const char *obstacle = binary_obstacle(program->kind);
	struct memsc_info info;

	if (obstacle && required)
		die("cannot serve %s: it %s", program->binary, obstacle);
	if (obstacle)
		warnx("%s %s; its own calls will trap", program->binary, obstacle);
	if (required && (obstacle = module_query(&info)))
		die("cannot serve %s: %s", program->binary, obstacle);
}

/* A script's interpreter is only on the way to the program that was meant. */
static void check_threads(const struct program *program, bool required)
{
	if (program->kind != BINARY_GLIBC || program->binary != program->path)
		return;
	if (required)
		die("cannot schedule the threads of %s: it uses glibc; build it with memsc-gcc",
		    program->binary);
	warnx("%s uses glibc, so its own threads stay ordinary; build it with memsc-gcc",
	      program->binary);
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
	struct memsc_stats stats;
	int status;
	pid_t child;

	export(MEMSC_STATS_VARIABLE, counts.id);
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
	fwrite(text, 1, memsc_stats_format(&stats, text), stderr);
	supervise_exit(status);
}

int command_run(int argc, char **argv)
{
	struct settings settings = {
		.policy = from_variable("MEMSC_POLICY"),
		.sends = from_variable("MEMSC_SENDS"),
		.wait = from_variable("MEMSC_WAIT"),
		.spin_cpus = from_variable("MEMSC_SPIN_CPUS"),
		.cpus = from_variable("MEMSC_CPUS"),
		.threads = from_variable("MEMSC_THREADS"),
		.require = from_variable("MEMSC_REQUIRE"),
		.stats = from_variable("MEMSC_STATS"),
	};
	struct program program;
	bool required, counted, scheduled;
	char **arguments, *path;
	int error;

	parse_options(argc, argv, &settings);
	export_choice("MEMSC_POLICY", settings.policy, "auto", "always");
	export_sends(settings.sends);
	export_choice("MEMSC_WAIT", settings.wait, "sleep", "spin");
	scheduled = export_threads(settings.threads);
	counted = is_on(settings.stats);
	required = is_on(settings.require);
	if (required)
		export("MEMSC_REQUIRE", "1");
	export_spin_cpus(settings.spin_cpus);
	export_isolated_cpus();
	place(settings.cpus);

	arguments = argv + optind;
	error = program_find(&program, arguments);
	if (error)
		cannot_run(program.binary, program.binary != program.path ? program.path : NULL,
			   error);
	check_service(&program, required);
	if (scheduled)
		check_threads(&program, required);
	preload();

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
	if (counted)
		execute_with_stats(path, arguments);
	execute(path, arguments);
}
