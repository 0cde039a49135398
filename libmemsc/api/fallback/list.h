/* SPDX-License-Identifier: MIT */
/* Circular lists. musl has no <sys/queue.h>. */
#ifndef MEMSC_LIST_H
#define MEMSC_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct memsc_link {
	struct memsc_link *prev, *next;
};

#define memsc_container(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))

static inline void memsc_list_init(struct memsc_link *list)
{
	list->prev = list->next = list;
}

/* Also tells whether an element is on no list. */
static inline bool memsc_list_empty(const struct memsc_link *list)
{
	return list->next == list;
}

static inline void memsc_list_insert(struct memsc_link *link, struct memsc_link *after)
{
	link->prev = after;
	link->next = after->next;
	after->next->prev = link;
	after->next = link;
}

static inline void memsc_list_remove(struct memsc_link *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	memsc_list_init(link);
}

#endif
