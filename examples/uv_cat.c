// SPDX-License-Identifier: MIT
/*
 * Drives a ring from inside libuv's loop. The ring copies standard input to standard output, whatever
 * kind of file each is, while a timer of libuv's reports the progress. Link with -luv.
 */
#include <err.h>
#include <memsc_typed.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>

static struct memsc_ring *ring;
static char buffer[64 * 1024];
static long filled, written, total;

/* A call's user value is the function that takes its result. */
typedef void callback(long result);

static void then(memsc_idx call, callback *next)
{
	if (memsc_ring_set_user(ring, call, (uintptr_t)next) < 0)
		errx(1, "cannot post a call: %s", strerror((int)-call));
}

/* The loop needs these two handles for a ring. One submits just before the loop sleeps... */
static void submit(uv_prepare_t *handle)
{
	memsc_ring_submit(handle->data);
}

/* ...and the other reaps. If results are left, the ring's descriptor stays readable. */
static void reap(uv_poll_t *handle, int status, int events)
{
	struct memsc_completion done[64];
	int count = memsc_ring_reap(handle->data, done, 64, 0);

	(void)events;
	if (status < 0 || count < 0)
		errx(1, "cannot watch the ring: %s", strerror(status < 0 ? -status : -count));
	for (int i = 0; i < count; i++)
		((callback *)(uintptr_t)done[i].user)(done[i].result);
}

static void on_read(long result);

static void on_write(long result)
{
	if (result < 0)
		errx(1, "cannot write: %s", strerror((int)-result));
	written += result;
	total += result;
	if (written < filled)
		then(memsc_write(ring, 1, buffer + written, filled - written), on_write);
	else
		then(memsc_read(ring, 0, buffer, sizeof(buffer)), on_read);
}

static void on_read(long result)
{
	if (result < 0)
		errx(1, "cannot read: %s", strerror((int)-result));
	filled = result;
	written = 0;
	if (filled)
		on_write(0);
	else
		uv_stop(uv_default_loop());
}

static void report(uv_timer_t *timer)
{
	(void)timer;
	fprintf(stderr, "%ld bytes\n", total);
}

int main(void)
{
	uv_loop_t *loop = uv_default_loop();
	uv_prepare_t submitter;
	uv_poll_t reaper;
	uv_timer_t timer;
	int error = memsc_ring_create(&ring, 0, MEMSC_BACKEND_AUTO);
	int fd = error ? error : memsc_ring_fd(ring);

	error = fd < 0 ? fd : uv_poll_init(loop, &reaper, fd);
	if (error)
		errx(1, "cannot make a ring: %s", strerror(-error));
	uv_prepare_init(loop, &submitter);
	reaper.data = submitter.data = ring;
	uv_poll_start(&reaper, UV_READABLE, reap);
	uv_prepare_start(&submitter, submit);

	uv_timer_init(loop, &timer);
	uv_timer_start(&timer, report, 500, 500);
	then(memsc_read(ring, 0, buffer, sizeof(buffer)), on_read);
	uv_run(loop, UV_RUN_DEFAULT);

	/* The ring's descriptor goes with the ring, so libuv must let go of it first. */
	uv_poll_stop(&reaper);
	memsc_ring_destroy(ring);
	return 0;
}
