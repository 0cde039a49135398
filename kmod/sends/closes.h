/* SPDX-License-Identifier: GPL-2.0 */
/* Ends a channel when its descriptor is closed, however that is done. */
#ifndef MEMSC_SENDS_CLOSES_H
#define MEMSC_SENDS_CLOSES_H

#include "channel.h"

int memsc_closes_watch(struct memsc_socket *socket, struct file *file, int fd);

#endif
