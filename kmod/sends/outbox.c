// SPDX-License-Identifier: GPL-2.0
#include "outbox.h"

#include <linux/mm.h>
#include <linux/sched/task.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "core/process.h"

#define CHANNELS_PAGE (offsetof(struct memsc_outbox, channels) / PAGE_SIZE)
#define PAGE_CHANNELS (PAGE_SIZE / sizeof(struct memsc_channel))

static_assert(sizeof(struct memsc_channel) == 64);
static_assert(offsetof(struct memsc_outbox, channels) == PAGE_SIZE);

static struct workqueue_struct *review_queue;
static atomic_t nr_outboxes;

int __init memsc_outboxes_init(void)
{
	review_queue = alloc_workqueue("memsc-sends", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return review_queue ? 0 : -ENOMEM;
}

/* Waits for the last outboxes: one outlives its mapping briefly, without holding the module. */
void memsc_outboxes_exit(void)
{
	wait_var_event(&nr_outboxes, !atomic_read(&nr_outboxes));
	destroy_workqueue(review_queue);
}

/* The page at @index, which is made if there is none. NULL when out of memory. */
static struct page *make_page(struct memsc_sends *outbox, pgoff_t index)
{
	struct page *old, *page = xa_load(&outbox->pages, index);

	if (page)
		return page;
	page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!page)
		return NULL;
	old = xa_cmpxchg(&outbox->pages, index, NULL, page, GFP_KERNEL_ACCOUNT);
	if (!old)
		return page;
	put_page(page);
	return xa_is_err(old) ? NULL : old;
}

static void free_pages_from(struct memsc_sends *outbox, pgoff_t first)
{
	unsigned long index;
	struct page *page;

	xa_for_each_start(&outbox->pages, index, page, first) {
		xa_erase(&outbox->pages, index);
		put_page(page);
		cond_resched();
	}
}

void memsc_outbox_put(struct memsc_sends *outbox)
{
	if (!refcount_dec_and_test(&outbox->refs))
		return;
	free_pages_from(outbox, 0);
	xa_destroy(&outbox->pages);
	xa_destroy(&outbox->segments);
	xa_destroy(&outbox->sockets);
	if (outbox->scratch)
		put_page(outbox->scratch);
	if (outbox->task)
		put_task_struct(outbox->task);
	if (outbox->process) {
		atomic_dec(&outbox->process->nr_outboxes);
		memsc_process_put(outbox->process);
		put_pid(outbox->tgid);
	}
	memsc_quota_refund(&outbox->memory);
	kfree(outbox);
	if (atomic_dec_and_test(&nr_outboxes))
		wake_up_var(&nr_outboxes);
}

/* The new outbox's one reference belongs to @review, which drops it with memsc_outbox_finish(). */
struct memsc_sends *memsc_outbox_create(struct address_space *mapping, work_func_t review)
{
	struct memsc_sends *outbox = kzalloc(sizeof(*outbox), GFP_KERNEL_ACCOUNT);
	struct page *first;

	if (!outbox)
		return NULL;
	atomic_inc(&nr_outboxes);
	refcount_set(&outbox->refs, 1);
	xa_init_flags(&outbox->pages, XA_FLAGS_ACCOUNT);
	xa_init_flags(&outbox->segments, XA_FLAGS_ACCOUNT);
	xa_init_flags(&outbox->sockets, XA_FLAGS_ACCOUNT);
	mutex_init(&outbox->lock);
	mutex_init(&outbox->mapping_lock);
	spin_lock_init(&outbox->review_lock);
	INIT_DELAYED_WORK(&outbox->review, review);
	outbox->mapping = mapping;

	outbox->scratch = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	first = make_page(outbox, 0);
	if (!outbox->scratch || !first) {
		memsc_outbox_put(outbox);
		return NULL;
	}
	outbox->shared = page_address(first);
	return outbox;
}

/* Schedules a review in @delay jiffies, unless one is already scheduled. */
void memsc_outbox_review_in(struct memsc_sends *outbox, unsigned long delay)
{
	spin_lock_irq(&outbox->review_lock);
	if (!outbox->finished)
		queue_delayed_work(review_queue, &outbox->review, delay);
	spin_unlock_irq(&outbox->review_lock);
}

/* Schedules a review in @delay jiffies, in place of any that is already scheduled. */
void memsc_outbox_review_soon(struct memsc_sends *outbox, unsigned long delay)
{
	unsigned long flags;

	spin_lock_irqsave(&outbox->review_lock, flags);
	if (!outbox->finished)
		mod_delayed_work(review_queue, &outbox->review, delay);
	spin_unlock_irqrestore(&outbox->review_lock, flags);
}

/* Stops the outbox, and refuses all later grants. */
void memsc_outbox_bar(struct memsc_sends *outbox)
{
	WRITE_ONCE(outbox->barred, true);
	WRITE_ONCE(outbox->shared->running, false);
	memsc_outbox_review_soon(outbox, 0);
}

/* Ends the reviews of an outbox that is unmapped and has no sockets, and drops their reference. */
void memsc_outbox_finish(struct memsc_sends *outbox)
{
	spin_lock_irq(&outbox->review_lock);
	outbox->finished = true;
	cancel_delayed_work(&outbox->review);
	spin_unlock_irq(&outbox->review_lock);
	memsc_outbox_put(outbox);
}

static void unmap(struct memsc_sends *outbox, pgoff_t first, size_t size)
{
	mutex_lock(&outbox->mapping_lock);
	if (outbox->mapping)
		unmap_mapping_range(outbox->mapping, (loff_t)first << PAGE_SHIFT, size, true);
	mutex_unlock(&outbox->mapping_lock);
}

static void unmap_buffers(struct memsc_sends *outbox)
{
	unmap(outbox, MEMSC_BUFFERS_PAGE, (size_t)MEMSC_CHANNELS * MEMSC_CHANNEL_BYTES);
}

void memsc_outbox_unmapped(struct memsc_sends *outbox)
{
	/* A running review may free the outbox as soon as it sees that @mapping is NULL. */
	memsc_outbox_get(outbox);
	/* Segments can outlive the area, and would keep pages that the quota has refunded. */
	if (READ_ONCE(outbox->nr_buffer_pages))
		unmap_buffers(outbox);
	mutex_lock(&outbox->mapping_lock);
	WRITE_ONCE(outbox->mapping, NULL);
	mutex_unlock(&outbox->mapping_lock);
	memsc_outbox_review_soon(outbox, 0);
	memsc_outbox_put(outbox);
}

/*
 * Returns the page at @index for a page fault, with a reference, or NULL when out of memory. A
 * missing buffer gets the scratch page: a send that was interrupted by a fork or a long sleep may
 * go on copying into a buffer that is gone.
 */
struct page *memsc_outbox_get_page(struct memsc_sends *outbox, pgoff_t index)
{
	struct page *page;

	if (index < MEMSC_BUFFERS_PAGE && !make_page(outbox, index))
		return NULL;
	xa_lock(&outbox->pages);
	page = xa_load(&outbox->pages, index) ?: outbox->scratch;
	get_page(page);
	xa_unlock(&outbox->pages);
	return page;
}

/* Returns channel @index, which lasts as long as the outbox, or NULL when out of memory. */
struct memsc_channel *memsc_outbox_channel(struct memsc_sends *outbox, unsigned int index)
{
	struct page *page = make_page(outbox, CHANNELS_PAGE + index / PAGE_CHANNELS);

	return page ? (struct memsc_channel *)page_address(page) + index % PAGE_CHANNELS : NULL;
}

static int add_buffer_page(struct memsc_sends *outbox, pgoff_t index)
{
	size_t pages = MEMSC_BUFFERS_PAGE + outbox->nr_buffer_pages + 1;
	int error = memsc_quota_raise(&outbox->memory, MEMSC_QUOTA_KILOBYTES,
				      pages * (PAGE_SIZE / SZ_1K));

	if (error)
		return error;
	if (!make_page(outbox, index))
		return -ENOMEM;
	WRITE_ONCE(outbox->nr_buffer_pages, outbox->nr_buffer_pages + 1);
	/* The process may still map the scratch page at this offset, or a buffer that was freed. */
	unmap(outbox, index, PAGE_SIZE);
	return 0;
}

/*
 * Fills in the first @capacity bytes' worth of a channel's @pages, which last until the outbox has
 * no sockets. The channel must be closed, with no send under way. Returns 0 or -errno.
 */
int memsc_outbox_buffer(struct memsc_sends *outbox, unsigned int index, unsigned int capacity,
			void *pages[MEMSC_CHANNEL_PAGES])
{
	pgoff_t first = MEMSC_BUFFERS_PAGE + index * MEMSC_CHANNEL_PAGES;

	lockdep_assert_held(&outbox->lock);

	for (unsigned int i = 0; i < capacity / PAGE_SIZE; i++) {
		int error =
			xa_load(&outbox->pages, first + i) ? 0 : add_buffer_page(outbox, first + i);

		if (error)
			return error;
		pages[i] = page_address((struct page *)xa_load(&outbox->pages, first + i));
	}
	return 0;
}

/* Frees all the channels' buffers. The outbox must have no sockets. */
void memsc_outbox_free_buffers(struct memsc_sends *outbox)
{
	lockdep_assert_held(&outbox->lock);

	if (!outbox->nr_buffer_pages)
		return;
	free_pages_from(outbox, MEMSC_BUFFERS_PAGE);
	unmap_buffers(outbox);
	WRITE_ONCE(outbox->nr_buffer_pages, 0);
	memsc_quota_refund(&outbox->memory);
}
