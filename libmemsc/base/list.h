/* SPDX-License-Identifier: MIT */
/* A doubly linked list, whose links are members of its elements. musl has no <sys/queue.h>. */
#ifndef MEMSC_LIST_H
#define MEMSC_LIST_H

#include <stddef.h>

struct memsc_link {
	struct memsc_link *prev, *next; /* NULL at the ends */
};

/* Zeros are an empty list, so a table of lists takes memory only where it is used. */
struct memsc_list {
	struct memsc_link *first, *last;
};

static inline void *memsc_member_base(void *member, size_t offset)
{
	return member ? (char *)member - offset : NULL;
}

/* The @type whose @member is at @pointer, or NULL if that is. */
#define memsc_container(pointer, type, member) \
	((type *)memsc_member_base(pointer, offsetof(type, member)))

/* Puts @link behind @after, or at the front if that is NULL. */
static inline void memsc_list_insert(struct memsc_list *list, struct memsc_link *link,
				     struct memsc_link *after)
{
	struct memsc_link **forward = after ? &after->next : &list->first;

	link->prev = after;
	link->next = *forward;
	*(link->next ? &link->next->prev : &list->last) = link;
	*forward = link;
}

static inline void memsc_list_append(struct memsc_list *list, struct memsc_link *link)
{
	memsc_list_insert(list, link, list->last);
}

static inline void memsc_list_remove(struct memsc_list *list, struct memsc_link *link)
{
	*(link->prev ? &link->prev->next : &list->first) = link->next;
	*(link->next ? &link->next->prev : &list->last) = link->prev;
}

/* Removes the first link and returns it, or NULL if the list is empty. */
static inline struct memsc_link *memsc_list_pop(struct memsc_list *list)
{
	struct memsc_link *link = list->first;

	if (link)
		memsc_list_remove(list, link);
	return link;
}

#endif
