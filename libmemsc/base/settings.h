/* SPDX-License-Identifier: MIT */
/*
 * The MEMSC_* variables and their values, for the command and every library. Values may be in
 * either case and have white space around them. A blank variable counts as unset.
 */
#ifndef MEMSC_SETTINGS_H
#define MEMSC_SETTINGS_H

#include "cpulist.h"

/* The status when memsc itself fails, as in env(1). It seldom clashes with a program's own. */
#define EXIT_TROUBLE 125

enum memsc_setting {
	/* One of some words. */
	MEMSC_SET_POLICY,
	MEMSC_SET_WAIT,
	MEMSC_SET_SENDS,
	MEMSC_SET_PRELOAD,
	MEMSC_SET_BACKEND,
	MEMSC_SET_PROGRAMS,
	/* Each of these has a syntax of its own. */
	MEMSC_SET_REQUIRE,
	MEMSC_SET_DISABLE,
	MEMSC_SET_STATS,
	MEMSC_SET_THREADS,
	MEMSC_SET_CPUS,
	MEMSC_SET_SPIN_CPUS,
	MEMSC_SET_ISOLATED_CPUS,
	/* Any text. */
	MEMSC_SET_PLANS,
	MEMSC_SET_STATS_SHM,
	MEMSC_SETTINGS,
};

/* Each of these kernel threads has a ring, and one thread owns them all. */
#define MEMSC_MAX_THREADS 256
#define MEMSC_THREADS_AUTO (MEMSC_MAX_THREADS + 1)

#define MEMSC_EXPECT_FLAG "0, 1, no, yes, false, true, off or on"
#define MEMSC_EXPECT_CPUS "a list of CPUs below 1024, such as 0,2-3"
#ifdef __x86_64__
#define MEMSC_EXPECT_THREADS "auto or a number from 0 to 256"
#else
#define MEMSC_EXPECT_THREADS "0, since it works only on x86-64"
#endif

/* Arrays, because pointers would need relocating at the start of every program. */
static const struct {
	char variable[20];
	char expected[52]; /* for messages, and the list of words for memsc_parse_choice() */
} memsc_settings[MEMSC_SETTINGS] = {
	[MEMSC_SET_POLICY] = { "MEMSC_POLICY", "auto or always" },
	[MEMSC_SET_WAIT] = { "MEMSC_WAIT", "sleep or spin" },
	[MEMSC_SET_SENDS] = { "MEMSC_SENDS", "auto, defer or direct" },
	[MEMSC_SET_PRELOAD] = { "MEMSC_PRELOAD", "auto, rewrite or interpose" },
	[MEMSC_SET_BACKEND] = { "MEMSC_BACKEND", "auto, kmod, thread or trap" },
	[MEMSC_SET_PROGRAMS] = { "MEMSC_PROGRAMS", "auto, kernel or user" },
	[MEMSC_SET_REQUIRE] = { "MEMSC_REQUIRE", MEMSC_EXPECT_FLAG },
	[MEMSC_SET_DISABLE] = { "MEMSC_DISABLE", MEMSC_EXPECT_FLAG },
	[MEMSC_SET_STATS] = { "MEMSC_STATS", MEMSC_EXPECT_FLAG },
	[MEMSC_SET_THREADS] = { "MEMSC_THREADS", MEMSC_EXPECT_THREADS },
	[MEMSC_SET_CPUS] = { "MEMSC_CPUS", MEMSC_EXPECT_CPUS },
	[MEMSC_SET_SPIN_CPUS] = { "MEMSC_SPIN_CPUS", MEMSC_EXPECT_CPUS },
	[MEMSC_SET_ISOLATED_CPUS] = { "MEMSC_ISOLATED_CPUS", "none or " MEMSC_EXPECT_CPUS },
	[MEMSC_SET_PLANS] = { "MEMSC_PLANS", "" },
	[MEMSC_SET_STATS_SHM] = { "MEMSC_STATS_SHM", "" },
};

/* The index of @text among @words, which are written as "one, two or three", or -1. */
static inline int memsc_parse_choice(const char *text, const char *words)
{
	for (int index = 0; *words; index++) {
		if (memsc_is_word(text, words))
			return index;
		while (memsc_is_word_character(*words))
			words++;
		words = memsc_after(words, ", ") ?: memsc_after(words, " or ") ?: "";
	}
	return -1;
}

static inline int memsc_parse_threads(const char *text)
{
	long count = memsc_is_word(text, "auto") ? MEMSC_THREADS_AUTO :
						   memsc_parse_number(text, MEMSC_MAX_THREADS);

#ifndef __x86_64__
	if (count)
		return -1;
#endif
	return (int)count;
}

/*
 * Returns -1 if @text is no value of @setting, and 0 if it is null. Otherwise it returns a word's
 * index, a number, 0 or 1 for a flag, or 1 for a list of CPUs, which goes into @cpus.
 */
static inline int memsc_setting_parse(enum memsc_setting setting, const char *text,
				      unsigned long *cpus)
{
	if (!text)
		return 0;
	switch (setting) {
	case MEMSC_SET_POLICY ... MEMSC_SET_PROGRAMS:
		return memsc_parse_choice(text, memsc_settings[setting].expected);
	case MEMSC_SET_REQUIRE ... MEMSC_SET_STATS:
		return memsc_parse_choice(text, MEMSC_EXPECT_FLAG) % 2;
	case MEMSC_SET_THREADS:
		return memsc_parse_threads(text);
	case MEMSC_SET_CPUS ... MEMSC_SET_ISOLATED_CPUS:
		if (setting == MEMSC_SET_ISOLATED_CPUS && memsc_is_word(text, "none"))
			return 0;
		return memsc_parse_cpus(text, cpus) ? 1 : -1;
	default:
		return 0;
	}
}

/* A variable's @value without the space before it. Null if it is null or blank. */
static inline const char *memsc_unless_blank(const char *value)
{
	value = value ? memsc_skip_space(value) : "";
	return *value ? value : 0;
}

/* For a library that can only return an error. @lookup is secure_getenv(), or the like. */
static inline int memsc_setting_get(enum memsc_setting setting, char *(*lookup)(const char *name))
{
	const char *text = memsc_unless_blank(lookup(memsc_settings[setting].variable));

	return memsc_setting_parse(setting, text, 0);
}

/* Finds the text of every setting in one pass over @envp, which may be null. */
static inline void memsc_settings_find(char **envp, const char *texts[MEMSC_SETTINGS])
{
	const int prefix = sizeof("MEMSC_") - 1;
	unsigned int seen = 0;

	for (int setting = 0; setting < MEMSC_SETTINGS; setting++)
		texts[setting] = 0;
	for (; envp && *envp; envp++) {
		const char *name = memsc_after(*envp, "MEMSC_"), *end;

		for (int setting = 0; name && setting < MEMSC_SETTINGS; setting++) {
			end = memsc_after(name, memsc_settings[setting].variable + prefix);
			/* Of two variables with one name, getenv() too takes the first. */
			if (end && *end == '=' && !(seen & 1U << setting)) {
				texts[setting] = memsc_unless_blank(end + 1);
				seen |= 1U << setting;
				break;
			}
		}
	}
}

#define MEMSC_MESSAGE_SIZE 256

/* Writes the message for a bad value. @source is the option or variable that held it. */
static inline void memsc_setting_explain(struct memsc_text *message, enum memsc_setting setting,
					 const char *source, const char *text)
{
	memsc_put(message, source);
	memsc_put(message, " must be ");
	memsc_put(message, memsc_settings[setting].expected);
	memsc_put(message, ", not '");
	memsc_put_trimmed(message, text, MEMSC_MESSAGE_SIZE / 2);
	memsc_put_char(message, '\'');
}

#endif
