/* SPDX-License-Identifier: MIT */
/* The lines of the doctor's report. Whatever is not in order comes with its fix. */
#ifndef MEMSC_TOOLS_FINDING_H
#define MEMSC_TOOLS_FINDING_H

void found_ok(const char *topic, const char *text);

/* memsc works, but could work better. */
void found_note(const char *topic, const char *text, const char *fix);

/* Nothing is forwarded or deferred until this is fixed. */
void found_problem(const char *topic, const char *text, const char *fix);

unsigned int problems_found(void);

#endif
