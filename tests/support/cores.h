/* SPDX-License-Identifier: MIT */
/*
 * Tests may assume that CPU 0 is an ordinary one and that CPU 1 is the first dedicated core. The
 * guest may have more of both kinds.
 */
#ifndef CORES_H
#define CORES_H

void dedicate_cores(const char *list);
/* Those that the module had when the program started. */
void dedicate_usual_cores(void);

#endif
