/* SPDX-License-Identifier: GPL-2.0 */
/* Which files and paths behave the same for a worker as for the ring's owner. */
#ifndef MEMSC_FILES_H
#define MEMSC_FILES_H

#include <linux/fdtable.h>
#include <linux/fs.h>
#include <linux/kernel.h>
#include <linux/uaccess.h>

enum memsc_file_kind {
	MEMSC_FILE_PERSONAL, /* depends, or may depend, on the calling thread */
	MEMSC_FILE_PLAIN, /* waits for nothing but storage */
	MEMSC_FILE_POLLED, /* may wait for another party */
};

#define MEMSC_FILE_CACHE 4
#define MEMSC_PATH_WINDOW 256

/* One for each worker. */
struct memsc_file_cache {
	/* The operations of files that were found to be plain. Compared, never followed. */
	const struct file_operations *plain[MEMSC_FILE_CACHE];
	unsigned int next;
	char window[MEMSC_PATH_WINDOW];
};

enum memsc_file_kind memsc_file_learn(struct memsc_file_cache *cache, int fd);
enum memsc_file_kind memsc_file_classify(const struct file *file);
struct file *memsc_file_get_polled(int fd);
bool memsc_file_is_open_as(struct file *file, int fd);
bool memsc_file_is_in_procfs(int fd);
bool memsc_path_names_thread_self(struct memsc_file_cache *cache, const char __user *path);

/* A descriptor that is not open counts as plain: the call itself says what is wrong with it. */
static __always_inline enum memsc_file_kind memsc_file_kind(struct memsc_file_cache *cache, int fd)
{
	const struct file_operations *operations;
	struct file *file;

	/* A file's memory stays a file's for a grace period, so this needs no reference. */
	rcu_read_lock_sched();
	file = files_lookup_fd_raw(current->files, fd);
	operations = file ? READ_ONCE(file->f_op) : NULL;
	rcu_read_unlock_sched();

	if (!file)
		return MEMSC_FILE_PLAIN;
#pragma GCC unroll 4
	for (int i = 0; i < MEMSC_FILE_CACHE; i++)
		if (cache->plain[i] == operations)
			return MEMSC_FILE_PLAIN;
	return memsc_file_learn(cache, fd);
}

/* Not has_zero(), which need not be inlined: no call may be made while user memory is open. */
static __always_inline bool memsc_word_has(unsigned long word, u8 byte)
{
	word ^= REPEAT_BYTE(byte);
	return (word - REPEAT_BYTE(0x01)) & ~word & REPEAT_BYTE(0x80);
}

/*
 * A path that cannot be read is left to the call. Most are short and have no hyphen, which shows
 * without a copy. The words are aligned, so none reaches into a page that the path does not.
 */
static __always_inline bool memsc_path_is_personal(struct memsc_file_cache *cache,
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
		if (memsc_word_has(word, '-'))
			break;
		if (memsc_word_has(word, '\0')) {
			user_read_access_end();
			return false;
		}
	}
end:
	user_read_access_end();
copy:
	return memsc_path_names_thread_self(cache, path);
}

#endif
