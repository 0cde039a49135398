// SPDX-License-Identifier: MIT
#include "config.h"

#include "stats.h"
#include "text.h"
#include "threadcount.h"

#define EXIT_TROUBLE 125

struct memsc_config memsc_config;

void memsc_config_fail(const char *name, const char *value, const char *problem)
{
	char line[256];
	/* However long the value, the problem still has room. */
	struct memsc_text text = { line, line + sizeof(line) / 2 };

	memsc_put(&text, "memsc: ");
	memsc_put(&text, name);
	memsc_put_char(&text, '=');
	memsc_put(&text, value);
	text.end = line + sizeof(line);
	memsc_put(&text, ": ");
	memsc_put(&text, problem);
	memsc_put_char(&text, '\n');
	memsc_trap(__NR_write, 2, line, text.at - line);
	for (;;)
		memsc_trap(__NR_exit_group, EXIT_TROUBLE);
}

const char *memsc_config_find(char **envp, const char *name)
{
	for (; envp && *envp; envp++) {
		const char *rest = memsc_after(*envp, name);

		if (rest && *rest == '=') {
			rest = memsc_skip_space(rest + 1);
			return *rest ? rest : 0;
		}
	}
	return 0;
}

char **memsc_config_select(char **envp, char *own[MEMSC_MAX_VARIABLES + 1])
{
	int count = 0;

	for (char **variable = envp; variable && *variable; variable++) {
		if (!memsc_after(*variable, "MEMSC_"))
			continue;
		if (count == MEMSC_MAX_VARIABLES)
			return envp;
		own[count++] = *variable;
	}
	own[count] = 0;
	return own;
}

/* The place of the variable's value in @words, or 0 if it is not set. */
static int choose(char **envp, const char *name, const char *const *words, const char *problem)
{
	const char *value = memsc_config_find(envp, name);

	if (!value)
		return 0;
	for (int i = 0; words[i]; i++)
		if (memsc_is_word(value, words[i]))
			return i;
	memsc_config_fail(name, value, problem);
}

static bool choose_flag(char **envp, const char *name)
{
	static const char *const words[] = {
		"0", "1", "no", "yes", "false", "true", "off", "on", 0,
	};

	return choose(envp, name, words, "expected 1, 0, yes, no, true, false, on or off") % 2;
}

void memsc_config_read(char **envp)
{
	static const char *const policies[] = { "auto", "always", 0 };
	static const char *const waits[] = { "sleep", "spin", 0 };
	static const char *const sends[] = { "auto", "defer", "direct", 0 };
	struct memsc_config *config = &memsc_config;
	const char *threads;

	config->always = choose(envp, "MEMSC_POLICY", policies, "expected auto or always");
	config->spin = choose(envp, "MEMSC_WAIT", waits, "expected sleep or spin");
	config->always |= config->spin;
	config->sends = choose(envp, "MEMSC_SENDS", sends, "expected auto, defer or direct");
	config->require = choose_flag(envp, "MEMSC_REQUIRE");
	config->disabled = choose_flag(envp, "MEMSC_DISABLE");
	config->stats = choose_flag(envp, "MEMSC_STATS");
	config->stats_id = memsc_config_find(envp, MEMSC_STATS_VARIABLE);
	config->cpus = memsc_config_find(envp, "MEMSC_CPUS");
	config->spin_cpus = memsc_config_find(envp, "MEMSC_SPIN_CPUS");
	config->isolated_cpus = memsc_config_find(envp, "MEMSC_ISOLATED_CPUS");
	threads = memsc_config_find(envp, "MEMSC_THREADS");
	if (threads && !memsc_parse_threads(threads, &config->threads))
		memsc_config_fail("MEMSC_THREADS", threads, "expected " MEMSC_THREADS_EXPECTED);
	/* A channel is one kernel thread's, and these threads move between those. */
	if (config->threads)
		config->sends = MEMSC_SENDS_DIRECT;
#ifndef __x86_64__
	if (config->threads)
		memsc_config_fail("MEMSC_THREADS", threads, "it works only on x86-64");
#endif
}
