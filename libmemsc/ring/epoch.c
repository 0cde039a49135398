// SPDX-License-Identifier: MIT
#include "epoch.h"

#include <linux/mman.h>

static unsigned long no_epoch;
static unsigned long epochs_used;

unsigned long *memsc_epoch_word = &no_epoch;

static unsigned long *map_word(void)
{
	unsigned long *word = &no_epoch;
	long page = memsc_trap(__NR_mmap, 0, sizeof(*word), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memsc_failed(page))
		return word;
	if (!memsc_trap(__NR_madvise, page, sizeof(*word), MADV_WIPEONFORK) &&
	    __atomic_compare_exchange_n(&memsc_epoch_word, &word, (unsigned long *)page, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return (unsigned long *)page;
	memsc_trap(__NR_munmap, page, sizeof(*word));
	return word;
}

unsigned long memsc_epoch_begin(void)
{
	unsigned long *word = __atomic_load_n(&memsc_epoch_word, __ATOMIC_ACQUIRE);
	unsigned long epoch, fresh;

	if (word == &no_epoch)
		word = map_word();
	if (word == &no_epoch)
		return 0;
	epoch = __atomic_load_n(word, __ATOMIC_RELAXED);
	if (epoch)
		return epoch;
	fresh = __atomic_add_fetch(&epochs_used, 1, __ATOMIC_RELAXED);
	return __atomic_compare_exchange_n(word, &epoch, fresh, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED) ?
		       fresh :
		       epoch;
}
