// SPDX-License-Identifier: MIT
#include "options.h"

#include <stddef.h>

#include "config.h"
#include "text.h"

const char *options_find(char **envp, const char *name)
{
	for (; envp && *envp; envp++) {
		const char *rest = memsc_after(*envp, name);

		if (rest && *rest == '=') {
			rest = memsc_skip_space(rest + 1);
			return *rest ? rest : NULL;
		}
	}
	return NULL;
}

/* @word is in lower case; @value may be in any, with space after it. */
static bool is_word(const char *value, const char *word)
{
	for (; *word; value++, word++)
		if ((*value | ('a' - 'A')) != *word)
			return false;
	return !*memsc_skip_space(value);
}

static enum method parse_method(const char *value)
{
	if (!value || is_word(value, "auto"))
		return METHOD_AUTO;
	if (is_word(value, "rewrite"))
		return METHOD_REWRITE;
	if (is_word(value, "interpose"))
		return METHOD_INTERPOSE;
	memsc_config_fail("MEMSC_PRELOAD", value, "expected auto, rewrite or interpose");
}

static bool is_set(char **envp, const char *name, const char *usual)
{
	const char *value = options_find(envp, name);

	return value && !(usual && is_word(value, usual));
}

struct options options_read(char **envp)
{
	struct options options = { 0 };

	/* Most programs get no further than this. */
	while (envp && *envp && !memsc_after(*envp, "MEMSC_"))
		envp++;
	options.method = parse_method(options_find(envp, "MEMSC_PRELOAD"));
	options.plans = options_find(envp, "MEMSC_PLANS");
	options.eager = options.method != METHOD_AUTO || is_set(envp, "MEMSC_STATS", "0") ||
			is_set(envp, "MEMSC_STATS_FILE", NULL) ||
			is_set(envp, "MEMSC_POLICY", "auto") ||
			is_set(envp, "MEMSC_WAIT", "sleep") || is_set(envp, "MEMSC_REQUIRE", "0") ||
			is_set(envp, "MEMSC_CPUS", NULL);
	return options;
}
