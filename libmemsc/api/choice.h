/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_CHOICE_H
#define MEMSC_CHOICE_H

#include "arch.h"

/*
 * The index whose name the environment variable holds, but for case and the space around it. 0 if
 * it holds nothing, else -EINVAL. @name gives NULL past the last index.
 */
memsc_hidden int memsc_choice(const char *variable, const char *(*name)(int index));

#endif
