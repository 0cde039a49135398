// SPDX-License-Identifier: MIT
#include "subject.h"

#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "memsc_abi.h"
#include "textio.h"

struct subject subject_of(pid_t pid)
{
	struct subject subject = {
		.pid = pid,
		.directory = pid ? format("/proc/%d", pid) : "/proc/self",
		.name = pid ? format("process %d", pid) : "this process",
	};

	subject.status = read_text("%s/status", subject.directory);
	return subject;
}

char *subject_field(const struct subject *subject, const char *name)
{
	char *label = format("\n%s:\t", name);
	const char *line = strstr(subject->status, label);
	const char *value = line ? line + strlen(label) : "";

	free(label);
	return format("%.*s", (int)strcspn(value, "\n"), value);
}

unsigned int subject_mappings(const struct subject *subject)
{
	char *maps = read_text("%s/maps", subject->directory), *rest = maps, *line;
	unsigned int found = 0;

	while ((line = strsep(&rest, "\n"))) {
		if (strstr(line, " " MEMSC_DEVICE ":trigger"))
			found |= MAPS_TRIGGER;
		else if (strstr(line, " " MEMSC_DEVICE ":outbox"))
			found |= MAPS_OUTBOX;
		else if (strstr(line, " " MEMSC_DEVICE))
			found |= MAPS_RING;
	}
	free(maps);
	return found;
}

bool subject_is_filtered(const struct subject *subject)
{
	return strtol(subject_field(subject, "Seccomp"), NULL, 10);
}

int subject_setting(const struct subject *subject, enum memsc_setting setting)
{
	FILE *file = fopen(format("%s/environ", subject->directory), "re");
	const char *texts[MEMSC_SETTINGS] = { 0 };
	char *variables[2] = { 0 };
	size_t room = 0;
	int value;

	while (file && !texts[setting] && getdelim(variables, &room, '\0', file) > 0)
		memsc_settings_find(variables, texts);
	value = memsc_setting_parse(setting, texts[setting], (unsigned long[MEMSC_CPU_WORDS]){ 0 });
	free(variables[0]);
	if (file)
		fclose(file);
	return value;
}
