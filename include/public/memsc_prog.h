/* SPDX-License-Identifier: MIT */
/*
 * For writing a program: a function that makes many system calls for the price of one. The same
 * file compiles with `memsc prog build`, for the kernel, and as ordinary C. See memsc-programs(7).
 *
 *	struct tally { long bytes; char buffer[4096]; };
 *
 *	MEMSC_LICENSE("Dual MIT/GPL");
 *
 *	MEMSC_PROGRAM(count, struct tally, (long fd))
 *	{
 *		memsc_for(i, 0, 1000) {
 *			long got = memsc_call(SYS_read, fd, memsc_address(area, buffer), 4096);
 *
 *			if (got <= 0)
 *				return got ?: area->bytes;
 *			area->bytes += got;
 *		}
 *		return memsc_restart();
 *	}
 *
 * An address is one in the process, held in a long. Errors are -errno.
 */
#ifndef MEMSC_PROG_H
#define MEMSC_PROG_H

#include <stddef.h>

#include "memsc.h"

#ifdef __bpf__
#define MEMSC_KFUNC extern __attribute__((section(".ksyms")))
#else
#define MEMSC_KFUNC __attribute__((visibility("default")))
#endif
#include "memsc_pass.h"

/* For a program's own functions. Any other must be static, and have at most five parameters. */
#define memsc_function static inline __attribute__((always_inline))

/*
 * Defines NAME_program, for memsc_prog_open(), and begins the function. That has @parameters, up to
 * eight integers in parentheses, and also `area`, which points to a @type. The rest may set .version,
 * .calls and .cpu_ms, as in struct memsc_program.
 */
#define MEMSC_PROGRAM(name, type, parameters, ...)                                            \
	struct name##_whole {                                                                 \
		struct memsc_area_head head;                                                  \
		type area;                                                                    \
	};                                                                                    \
	_Static_assert(sizeof(type) <= MEMSC_PROG_MAX_AREA, "the area is over 64 MiB");       \
	_Static_assert(offsetof(struct name##_whole, area) == sizeof(struct memsc_area_head), \
		       "the area is aligned to more than 128 bytes");                         \
	memsc_function long name##_body(type *area MEMSC_REST_ parameters);                   \
	memsc_function void name##_pass(void *start)                                          \
	{                                                                                     \
		struct name##_whole *whole = start;                                           \
		const __s64 *args __attribute__((unused)) = whole->head.args;                 \
                                                                                              \
		whole->head.passes++;                                                         \
		whole->head.result = name##_body(&whole->area MEMSC_ARGS_ parameters);        \
	}                                                                                     \
	MEMSC_ENTRY_(name, .size = sizeof(type), __VA_ARGS__)                                 \
	memsc_function long name##_body(__attribute__((unused)) type *area MEMSC_REST_ parameters)

/* A system call from the table, with up to six integers or addresses. It never waits for a peer. */
#define memsc_call(...) MEMSC_CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* The address of a member of the area, such as `buffers[i]`. */
#define memsc_address(area, member)                                    \
	((long)(((const struct memsc_area_head *)(area))[-1].address + \
		sizeof(struct memsc_area_head) + offsetof(__typeof__(*(area)), member)))

/* &area->array[index], where @index is no constant. One that is out of range stops the pass. */
#define memsc_at(area, array, index)                          \
	memsc_view(area, array, __typeof__((area)->array[0]), \
		   (__u64)(index) * sizeof((area)->array[0]))

/* Likewise a pointer to the @type, of at most 4,096 bytes, that lies @offset bytes into @member. */
#define memsc_view(area, member, type, offset)                                                                                                                               \
	({                                                                                                                                                                   \
		_Static_assert(sizeof(type) <= MEMSC_PROG_MAX_VIEW, "a view is over 4,096 bytes");                                                                           \
		(__typeof__(type)                                                                                                                                            \
			 *)((void *)memsc_pass_view(sizeof(struct memsc_area_head) + offsetof(__typeof__(*(area)), member), sizeof((area)->member), offset, sizeof(type)) ?: \
				    (void *)(area));                                                                                                                         \
	})

/* Counts a long called @i from @from up to below @to. It ends early if the pass is stopped. */
#define memsc_for(i, from, to) for (long i = memsc_opaque(from); i < (to) && memsc_loop_(); i++)

/* @value, but unknown to the verifier, which would otherwise follow a counter through each value. */
memsc_function long memsc_opaque(long value)
{
	return memsc_pass_opaque(value);
}

/* Copies between two addresses that do not overlap. Returns 0, or -EFAULT for a bad one. */
memsc_function long memsc_copy(long to, long from, long size)
{
	return memsc_pass_copy(to, from, size);
}

/*
 * Has the function called again, with the same arguments, after it has returned and @fd has one of
 * @events, as for poll(). A pass may name MEMSC_PROG_MAX_WAITS descriptors, of which any will do.
 */
memsc_function long memsc_restart_on(long fd, long events)
{
	return memsc_pass_restart(fd, events);
}

/* The same without waiting, for work that does not fit into one pass's budgets. */
memsc_function long memsc_restart(void)
{
	return memsc_pass_restart(-1, 0);
}

/* How often this run has been restarted. */
#define memsc_restarts(area) ((long)((const struct memsc_area_head *)(area))[-1].passes - 1)

/*
 * Packets of UDP sockets. A packet is a small number, valid until it is sent or freed or the pass
 * ends. These give -EBADF for any other, and -ERANGE for bytes that it does not have.
 */

/* A packet of @size zeros. */
memsc_function long memsc_packet_new(long size)
{
	return memsc_pass_allocate(size);
}

/* The socket's next packet, or -EAGAIN. Unless @peer is 0, it gets a sockaddr_in or sockaddr_in6. */
memsc_function long memsc_packet_receive(long fd, long peer)
{
	return memsc_pass_receive(fd, peer);
}

memsc_function long memsc_packet_size(long packet)
{
	return memsc_pass_size(packet);
}

memsc_function long memsc_packet_read(long packet, long offset, long to, long size)
{
	return memsc_pass_read(packet, offset, to, size);
}

memsc_function long memsc_packet_write(long packet, long offset, long from, long size)
{
	return memsc_pass_write(packet, offset, from, size);
}

/* Keeps only the @size bytes at @offset. */
memsc_function long memsc_packet_trim(long packet, long offset, long size)
{
	return memsc_pass_trim(packet, offset, size);
}

/* Cuts the packet's end off, or adds zeros to it, as for turning a request into its reply. */
memsc_function long memsc_packet_resize(long packet, long size)
{
	return memsc_pass_resize(packet, size);
}

/* As sendto(). The packet is gone afterwards, unless the socket's buffer is full (-EAGAIN). */
memsc_function long memsc_packet_send(long fd, long packet, long peer, long peer_size)
{
	return memsc_pass_send(fd, packet, peer, peer_size);
}

memsc_function long memsc_packet_free(long packet)
{
	return memsc_pass_free(packet);
}

/*
 * memsc_clock() is CLOCK_MONOTONIC in nanoseconds. memsc_random() is 32 bits that are no secret.
 * The kernel runs only programs whose MEMSC_LICENSE() is compatible with the GPL.
 */
#ifdef __bpf__

#define memsc_clock() ((long (*)(void))5)()
#define memsc_random() ((__u32(*)(void))7)()
#define MEMSC_LICENSE(text) char memsc_license[] __attribute__((section("license"), used)) = text

#define MEMSC_ENTRY_(name, ...)                                                             \
	__attribute__((section(MEMSC_PROG_SECTION), used)) int memsc_##name(void)           \
	{                                                                                   \
		const struct memsc_program terms = { __VA_ARGS__ };                         \
		void *start = memsc_pass_begin(sizeof(struct memsc_area_head) + terms.size, \
					       terms.version, terms.calls, terms.cpu_ms);   \
                                                                                            \
		if (start)                                                                  \
			name##_pass(start);                                                 \
		return 0;                                                                   \
	}

#else

MEMSC_KFUNC long memsc_clock(void);
MEMSC_KFUNC __u32 memsc_random(void);
#define MEMSC_LICENSE(text) _Static_assert(sizeof(text) > 1, "the licence is empty")

#define MEMSC_ENTRY_(name, ...) \
	const struct memsc_program name##_program = { .pass = name##_pass, __VA_ARGS__ };

#endif

/* The rest serves the macros above. */

/*
 * may_goto is the one loop that the verifier can follow while it guards against speculation. The
 * module admits it only in this sequence. Older assemblers do not know its name.
 */
memsc_function bool memsc_loop_(void)
{
#ifdef __bpf__
	__asm__ goto("r1 = 0; call memsc_pass_loop; if r0 == 0 goto %l[over];"
		     "1: .byte 0xe5, 0; .long ((%l[over] - 1b - 8) / 8) & 0xffff; .short 0"
		     :
		     :
		     : "r0", "r1", "r2", "r3", "r4", "r5"
		     : over);
	return true;
over:
	memsc_pass_loop(true);
	return false;
#else
	return memsc_pass_loop(false);
#endif
}

#define MEMSC_CALL_(nr, a, b, c, d, e, f, ...) \
	memsc_pass_call(nr, &(struct memsc_pass_args){ { a, b, c, d, e, f } })

#define MEMSC_REST_(...) __VA_OPT__(, __VA_ARGS__)
#define MEMSC_NINTH_(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define MEMSC_ARGS_(...) \
	__VA_OPT__(MEMSC_FIRST_(MEMSC_NINTH_(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)))
#define MEMSC_FIRST_(count) MEMSC_PASTE_(count)
#define MEMSC_PASTE_(count) MEMSC_##count##_
#define MEMSC_1_ , args[0]
#define MEMSC_2_ MEMSC_1_, args[1]
#define MEMSC_3_ MEMSC_2_, args[2]
#define MEMSC_4_ MEMSC_3_, args[3]
#define MEMSC_5_ MEMSC_4_, args[4]
#define MEMSC_6_ MEMSC_5_, args[5]
#define MEMSC_7_ MEMSC_6_, args[6]
#define MEMSC_8_ MEMSC_7_, args[7]

#endif
