/* SPDX-License-Identifier: MIT */
/* For programs that put a whole guest under stress. Each of these exits on an error. */
#ifndef GUEST_H
#define GUEST_H

#include <stdbool.h>
#include <stdint.h>

#include "number.h"
#include "slowdown.h"

void require_guest(void);

uint64_t clock_ns(void);
/* What has not happened in this time never will. */
uint64_t patience_ns(void);
bool comes_true(bool (*condition)(void));

/* The number after @label in a file, or at its start if @label is empty. */
long read_number(const char *path, const char *label);
__attribute__((format(printf, 2, 3))) void write_text(const char *path, const char *format, ...);
__attribute__((format(printf, 2, 3))) void set_module_parameter(const char *name,
								const char *format, ...);
bool module_is_unused(void);

/* The kernel's log is shown if the guest fails. */
#define log_to_kernel(format, ...) write_text("/dev/kmsg", "<4>" format "\n", __VA_ARGS__)
/* Prints the kernel's stack of every thread of a user's process. */
void show_tasks(void);

#endif
