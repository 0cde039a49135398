/* SPDX-License-Identifier: MIT */
/*
 * The program's data for each descriptor in a remote epoll set. That data is often a pointer, so the
 * domain gets only a key, which is checked when it comes back.
 */
#ifndef MEMSC_DOMAIN_WATCHES_H
#define MEMSC_DOMAIN_WATCHES_H

#include <sys/epoll.h>

#include "process.h"

/* Makes a watch that has no descriptor yet. Returns its key, or 0 if there is no room. */
__u64 watch_create(unsigned int set, unsigned int epoch, const struct epoll_event *event);
void watch_discard(__u64 key);

/* Replaces the descriptor's watch in @set by the one with @key, which may be 0. */
void watch_replace(int fd, unsigned int set, __u64 key);

/* Frees all the watches of a descriptor. */
void watches_forget(int fd);

/* For a descriptor that is being closed. As in the kernel, its watches live on with a duplicate. */
void watches_close(int fd, struct remote_file file);

/* Turns an event from the domain into the program's. False if it matches no watch of @set. */
bool watch_translate(unsigned int set, struct epoll_event *event);

/* Stores an error for each watch of @set whose socket is not of @epoch. Returns their number. */
int watches_report_lost(unsigned int set, unsigned int epoch, struct epoll_event *events, int most);

#endif
