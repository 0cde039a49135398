// SPDX-License-Identifier: MIT
#include "options.h"

#include "config.h"
#include "text.h"

static enum method parse_method(const char *value)
{
	if (!value || memsc_is_word(value, "auto"))
		return METHOD_AUTO;
	if (memsc_is_word(value, "rewrite"))
		return METHOD_REWRITE;
	if (memsc_is_word(value, "interpose"))
		return METHOD_INTERPOSE;
	memsc_config_fail("MEMSC_PRELOAD", value, "expected auto, rewrite or interpose");
}

struct options options_read(char **envp)
{
	return (struct options){
		.method = parse_method(memsc_config_find(envp, "MEMSC_PRELOAD")),
		.plans = memsc_config_find(envp, "MEMSC_PLANS"),
	};
}
