// SPDX-License-Identifier: MIT
#include "run_options.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "cli.h"
#include "domains.h"

/* The options that stand for no setting. */
enum {
	OPTION_MOUNT = MEMSC_SETTINGS,
	OPTION_NET
};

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
	"  --mount NAME:DIR let the domain NAME serve the paths below DIR; repeatable\n"
	"  --net NAME       let it serve the IPv4 and IPv6 sockets; see 'memsc domain'\n"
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

static const struct option options[] = {
	RUN_OPTIONS_WITH_VALUES,
	{ "require", no_argument, NULL, MEMSC_SET_REQUIRE },
	{ "stats", no_argument, NULL, MEMSC_SET_STATS },
	{ "mount", required_argument, NULL, OPTION_MOUNT },
	{ "net", required_argument, NULL, OPTION_NET },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char *texts[MEMSC_SETTINGS];
static bool from_option[MEMSC_SETTINGS];

/* The option or variable, for messages. */
static const char *source(enum memsc_setting setting)
{
	return from_option[setting] ? option_name(options, setting) :
				      memsc_settings[setting].variable;
}

static int value_of(enum memsc_setting setting)
{
	unsigned long cpus[MEMSC_CPU_WORDS];
	int value = memsc_setting_parse(setting, texts[setting], cpus);

	if (value < 0) {
		char line[MEMSC_MESSAGE_SIZE];
		struct memsc_text message = { line, line + sizeof(line) };

		memsc_setting_explain(&message, setting, source(setting), texts[setting]);
		die("%.*s", (int)(message.at - line), line);
	}
	return value;
}

/* Exports a valid value in lower case, without white space. */
static void export_canonical(enum memsc_setting setting)
{
	char *copy = allocated(strdup(texts[setting])), *end = copy;

	for (const char *at = copy; *at; at++)
		if (!memsc_is_space(*at))
			*end++ = (char)tolower(*at);
	*end = '\0';
	export_variable(memsc_settings[setting].variable, copy);
	free(copy);
}

static void check_spin_cpus(void)
{
	cpu_set_t wanted = parse_cpus(texts[MEMSC_SET_SPIN_CPUS]);

	for (int cpu = get_nprocs_conf(); cpu < MEMSC_MAX_CPUS; cpu++)
		if (CPU_ISSET(cpu, &wanted))
			die("%s: this machine has no CPU %d", source(MEMSC_SET_SPIN_CPUS), cpu);
}

/* This spares each descendant reading the list, which seldom changes. */
static void export_isolated_cpus(void)
{
	unsigned long mask[MEMSC_CPU_WORDS];
	char list[MEMSC_CPU_LIST_SIZE];

	if (memsc_read_cpu_list(MEMSC_ISOLATED_FILE, list) &&
	    (!*list || memsc_parse_cpus(list, mask)))
		export_variable("MEMSC_ISOLATED_CPUS", *list ? list : "none");
}

static void move_to_cpus(void)
{
	cpu_set_t wanted = parse_cpus(texts[MEMSC_SET_CPUS]), granted;

	CPU_ZERO(&granted);
	if (sched_setaffinity(0, sizeof(wanted), &wanted) ?
		    errno != EINVAL :
		    sched_getaffinity(0, sizeof(granted), &granted))
		die_errno("%s: cannot set the affinity", source(MEMSC_SET_CPUS));
	for (int cpu = 0; cpu < MEMSC_MAX_CPUS; cpu++)
		if (CPU_ISSET(cpu, &wanted) && !CPU_ISSET(cpu, &granted))
			die("%s: CPU %d is absent, offline or outside this process's cpuset",
			    source(MEMSC_SET_CPUS), cpu);
	/* Children inherit the affinity. The variable would undo a later change of it. */
	unsetenv("MEMSC_CPUS");
}

/* A domain's client leaves local calls to trap. */
static void drop_router_settings(void)
{
	for (int setting = 0; setting < MEMSC_SETTINGS; setting++) {
		if (setting == MEMSC_SET_CPUS || setting == MEMSC_SET_PLANS)
			continue;
		if (from_option[setting] && setting != MEMSC_SET_REQUIRE)
			die("%s does not go with --mount or --net", source(setting));
		texts[setting] = NULL;
		if (setting != MEMSC_SET_DISABLE && setting != MEMSC_SET_BACKEND)
			unsetenv(memsc_settings[setting].variable);
	}
}

struct run_options run_options_apply(int argc, char **argv)
{
	bool in_domains;
	int option;

	memsc_settings_find(environ, texts);
	while ((option = next_option("run", argc, argv, options, false)) != -1) {
		if (option == 'h') {
			fputs(help, stdout);
			exit(finish_output());
		}
		if (option == OPTION_MOUNT) {
			domains_add_mount(optarg);
		} else if (option == OPTION_NET) {
			domains_add_network(optarg);
		} else {
			texts[option] = optarg ?: "1";
			from_option[option] = true;
		}
	}
	if (optind == argc)
		die("no program given; see 'memsc run --help'");
	in_domains = domains_export();
	if (in_domains)
		drop_router_settings();

	for (int setting = 0; setting < MEMSC_SETTINGS; setting++) {
		value_of(setting);
		if (texts[setting] && *memsc_settings[setting].expected)
			export_canonical(setting);
	}
	if (texts[MEMSC_SET_SPIN_CPUS])
		check_spin_cpus();
	if (!texts[MEMSC_SET_ISOLATED_CPUS])
		export_isolated_cpus();
	if (texts[MEMSC_SET_CPUS])
		move_to_cpus();
	return (struct run_options){
		.required = value_of(MEMSC_SET_REQUIRE),
		.counted = value_of(MEMSC_SET_STATS),
		.scheduled = value_of(MEMSC_SET_THREADS),
		.in_domains = in_domains,
	};
}
