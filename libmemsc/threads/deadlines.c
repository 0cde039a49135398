// SPDX-License-Identifier: MIT
#include "deadlines.h"

/* Of two heaps, the one that starts later becomes the other's first child. */
static struct timer *meld(struct timer *one, struct timer *other)
{
	struct timer *early, *late;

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

/* In pairs from the left and then all from the right, which keeps the heap shallow. */
static struct timer *meld_siblings(struct timer *first)
{
	struct timer *pairs = NULL, *root = NULL;

	while (first) {
		struct timer *second = first->sibling;
		struct timer *rest = second ? second->sibling : NULL;
		struct timer *pair = meld(first, second);

		pair->sibling = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct timer *rest = pairs->sibling;

		root = meld(root, pairs);
		pairs = rest;
	}
	return root;
}

void memsc_deadlines_add(struct timer **root, struct timer *timer, moment_t deadline)
{
	*timer = (struct timer){ .deadline = deadline };
	*root = meld(*root, timer);
}

/* A root's @sibling and @before mean nothing. */
void memsc_deadlines_remove(struct timer **root, struct timer *timer)
{
	struct timer *children = meld_siblings(timer->child);

	if (timer == *root) {
		*root = children;
	} else {
		if (timer->before->child == timer)
			timer->before->child = timer->sibling;
		else
			timer->before->sibling = timer->sibling;
		if (timer->sibling)
			timer->sibling->before = timer->before;
		*root = meld(*root, children);
	}
	timer->deadline = 0;
}
