/* SPDX-License-Identifier: MIT */
/*
 * A pairing heap of timers, which needs no memory of its own. A heap is a pointer to its root, the
 * timer with the earliest deadline, and is NULL while empty.
 */
#ifndef MEMSC_HEAP_H
#define MEMSC_HEAP_H

#include <linux/types.h>
#include <stddef.h>

struct memsc_timer {
	__u64 deadline; /* 0 while it is in no heap */
	struct memsc_timer *child; /* the first */
	/* @before is the previous sibling, or else the parent. In a root, neither means anything. */
	struct memsc_timer *sibling, *before;
};

/* Of two heaps, the one that starts later becomes the other's first child. */
static inline struct memsc_timer *memsc_heap_meld(struct memsc_timer *one,
						  struct memsc_timer *other)
{
	struct memsc_timer *early, *late;

	if (!one || !other)
		return one ? one : other;
	early = other->deadline < one->deadline ? other : one;
	late = early == one ? other : one;
	late->sibling = early->child;
	if (late->sibling)
		late->sibling->before = late;
	late->before = early;
	early->child = late;
	return early;
}

/* Melds siblings in pairs from the left and then all from the right, which keeps the heap shallow. */
static inline struct memsc_timer *memsc_heap_meld_siblings(struct memsc_timer *first)
{
	struct memsc_timer *pairs = NULL, *root = NULL;

	while (first) {
		struct memsc_timer *second = first->sibling;
		struct memsc_timer *rest = second ? second->sibling : NULL;
		struct memsc_timer *pair = memsc_heap_meld(first, second);

		pair->sibling = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct memsc_timer *rest = pairs->sibling;

		root = memsc_heap_meld(root, pairs);
		pairs = rest;
	}
	return root;
}

/* @deadline is not 0. */
static inline void memsc_heap_add(struct memsc_timer **root, struct memsc_timer *timer,
				  __u64 deadline)
{
	*timer = (struct memsc_timer){ .deadline = deadline };
	*root = memsc_heap_meld(*root, timer);
}

/* @timer is in this heap. */
static inline void memsc_heap_remove(struct memsc_timer **root, struct memsc_timer *timer)
{
	struct memsc_timer *children = memsc_heap_meld_siblings(timer->child);

	if (timer == *root) {
		*root = children;
	} else {
		if (timer->before->child == timer)
			timer->before->child = timer->sibling;
		else
			timer->before->sibling = timer->sibling;
		if (timer->sibling)
			timer->sibling->before = timer->before;
		*root = memsc_heap_meld(*root, children);
	}
	timer->deadline = 0;
}

#endif
