/* SPDX-License-Identifier: MIT */
/*
 * The lines of the doctor's report. Whatever is not in order comes with its fix. One that points to
 * the manual ends in '; see "SECTION" in PAGE(N)', and a test checks that the section has its terms.
 */
#ifndef MEMSC_TOOLS_FINDING_H
#define MEMSC_TOOLS_FINDING_H

void found_ok(const char *topic, const char *text);

/* memsc works, but could work better. */
void found_note(const char *topic, const char *text, const char *fix);

/* Until this is fixed, nothing is served, or something that was asked for does not happen. */
void found_problem(const char *topic, const char *text, const char *fix);

/* A further line for the last finding. */
void found_detail(const char *text);

unsigned int problems_found(void);

#endif
