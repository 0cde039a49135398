/* SPDX-License-Identifier: GPL-2.0 */
/* Which paths mean the same to a worker as to the ring's owner. */
#ifndef MEMSC_PATHS_H
#define MEMSC_PATHS_H

#include <linux/kernel.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "files.h"
#include "memsc_abi.h"
#include "memsc_traits.h"

#define MEMSC_T_PATH (MEMSC_T_PATH0 | MEMSC_T_PATH1)

bool memsc_path_names_thread_self(struct memsc_file_cache *cache, const char __user *path);
bool memsc_path_leads_to_worker(struct memsc_file_cache *cache, const struct memsc_entry *call,
				unsigned int traits);
bool memsc_path_look_back(struct memsc_file_cache *cache, const struct memsc_entry *call,
			  unsigned int traits);

/*
 * Whether a byte of @word is below @limit, which is at most 128. Not has_zero(), which need not be
 * inlined: no call may be made while user memory is open.
 */
static __always_inline bool memsc_word_has_below(unsigned long word, u8 limit)
{
	return (word - REPEAT_BYTE(limit)) & ~word & REPEAT_BYTE(0x80);
}

/*
 * A path that cannot be read is left to the call. Most are short and have no hyphen, which shows
 * without a copy. The words are aligned, so none reaches into a page that the path does not.
 */
static __always_inline bool memsc_path_is_per_thread(struct memsc_file_cache *cache,
						     const char __user *path)
{
	unsigned long skipped = (unsigned long)path % sizeof(long);
	const unsigned long __user *words = (const unsigned long __user *)(path - skipped);
	unsigned long word, before = (1UL << (skipped * BITS_PER_BYTE)) - 1;

	if (!path)
		return false;
	if (!user_read_access_begin(words, MEMSC_PATH_WINDOW))
		goto copy;
	for (int i = 0; i < MEMSC_PATH_WINDOW / sizeof(word); i++, before = 0) {
		unsafe_get_user(word, &words[i], end);
		word = le64_to_cpu((__force __le64)word) | before;
		/* Letters, digits, the dot and the slash all come after the hyphen. */
		if (!memsc_word_has_below(word, '-' + 1))
			continue;
		if (memsc_word_has_below(word ^ REPEAT_BYTE('-'), 1))
			break;
		if (memsc_word_has_below(word, 1)) {
			user_read_access_end();
			return false;
		}
	}
end:
	user_read_access_end();
copy:
	return memsc_path_names_thread_self(cache, path);
}

/* Whether the call keeps hold of its path's file without opening it, which cannot be undone. */
static __always_inline bool memsc_path_is_kept(const struct memsc_entry *call)
{
	return call->nr == __NR_chdir || call->nr == __NR_inotify_add_watch;
}

/*
 * For the other calls, once they have succeeded: true if a link has led to the worker's directory in
 * procfs. That directory has no inode until someone looks it up, so most paths need no second look.
 */
static __always_inline bool memsc_path_led_to_worker(struct memsc_file_cache *cache,
						     const struct memsc_entry *call,
						     unsigned int traits)
{
	return unlikely(!hlist_empty(&task_pid(current)->inodes)) &&
	       memsc_path_look_back(cache, call, traits);
}

#endif
