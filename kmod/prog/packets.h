/* SPDX-License-Identifier: GPL-2.0 */
/* The packets that a pass holds. A program knows them only by number, so it cannot leak one. */
#ifndef MEMSC_PROG_PACKETS_H
#define MEMSC_PROG_PACKETS_H

#include "instance.h"

long memsc_packet_allocate(struct memsc_kpass *pass, long size);
long memsc_packet_receive(struct memsc_kpass *pass, int fd, void __user *peer);
long memsc_packet_size(struct memsc_kpass *pass, long packet);
/* These copy to or from @near, in the area, and then do not sleep; or if that is NULL, @far. */
long memsc_packet_read(struct memsc_kpass *pass, long packet, long offset, void *near,
		       void __user *far, long size);
long memsc_packet_write(struct memsc_kpass *pass, long packet, long offset, const void *near,
			const void __user *far, long size);
long memsc_packet_resize(struct memsc_kpass *pass, long packet, long size);
long memsc_packet_trim(struct memsc_kpass *pass, long packet, long offset, long size);
long memsc_packet_send(struct memsc_kpass *pass, int fd, long packet, void __user *peer,
		       long peer_size);
long memsc_packet_free(struct memsc_kpass *pass, long packet);
void memsc_packets_free_all(struct memsc_packets *packets);

#endif
