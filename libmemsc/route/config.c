// SPDX-License-Identifier: MIT
#include "config.h"

struct memsc_config memsc_config;

void memsc_config_find(char **envp, const char *texts[MEMSC_SETTINGS])
{
	memsc_settings_find(envp, texts);
}

/* With no @problem, the value is malformed. */
void memsc_config_fail(enum memsc_setting setting, const char *value, const char *problem)
{
	const char *name = memsc_settings[setting].variable;
	char line[MEMSC_MESSAGE_SIZE];
	struct memsc_text text = { line, line + sizeof(line) };

	memsc_put(&text, "memsc: ");
	if (problem) {
		memsc_put(&text, name);
		memsc_put_char(&text, '=');
		memsc_put_trimmed(&text, value, MEMSC_MESSAGE_SIZE / 2);
		memsc_put(&text, ": ");
		memsc_put(&text, problem);
	} else {
		memsc_setting_explain(&text, setting, name, value);
	}
	memsc_put_char(&text, '\n');
	memsc_trap(__NR_write, 2, line, text.at - line);
	for (;;)
		memsc_trap(__NR_exit_group, EXIT_TROUBLE);
}

static __attribute__((noinline)) int parse(enum memsc_setting setting, const char *text,
					   unsigned long *cpus)
{
	int value = memsc_setting_parse(setting, text, cpus);

	if (value < 0)
		memsc_config_fail(setting, text, 0);
	return value;
}

/* Inlined, its buffer would cost every program another page of stack. */
static __attribute__((noinline)) bool read_isolated_cpus(void)
{
	char list[MEMSC_CPU_LIST_SIZE];

	return memsc_read_cpu_list(MEMSC_ISOLATED_FILE, list) &&
	       memsc_parse_cpus(list, memsc_config.isolated_cpus);
}

void memsc_config_read(const char *const texts[MEMSC_SETTINGS])
{
	struct memsc_config *config = &memsc_config;
	unsigned long unused[MEMSC_CPU_WORDS];
	bool any_isolated;

#define value(name, cpus) (texts[name] ? parse(name, texts[name], cpus) : 0)
	config->spin = value(MEMSC_SET_WAIT, 0);
	config->always = value(MEMSC_SET_POLICY, 0) || config->spin;
	config->sends = value(MEMSC_SET_SENDS, 0);
	config->method = value(MEMSC_SET_PRELOAD, 0);
	config->require = value(MEMSC_SET_REQUIRE, 0);
	config->disabled = value(MEMSC_SET_DISABLE, 0);
	config->stats = value(MEMSC_SET_STATS, 0);
	config->threads = value(MEMSC_SET_THREADS, 0);
	config->has_spin_cpus = value(MEMSC_SET_SPIN_CPUS, config->spin_cpus);
	any_isolated = value(MEMSC_SET_ISOLATED_CPUS, config->isolated_cpus);
	(void)value(MEMSC_SET_CPUS, unused);
#undef value

	/* A channel belongs to one kernel thread, and M:N threads move between those. */
	if (config->threads)
		config->sends = MEMSC_SENDS_DIRECT;
	/* Valgrind cannot run memsc_cpu_guess(), which is used only where affinity matters. */
	if (config->disabled || config->spin || memsc_under_valgrind())
		return;
	if (!config->always && !texts[MEMSC_SET_ISOLATED_CPUS])
		any_isolated = read_isolated_cpus();
	config->affinity_matters = config->has_spin_cpus || (any_isolated && !config->always);
}
