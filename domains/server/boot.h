/* SPDX-License-Identifier: MIT */
/* Sets the domain's kernel up from the variables on its command line. A failure ends the domain. */
#ifndef MEMSC_DOMAIN_BOOT_H
#define MEMSC_DOMAIN_BOOT_H

#define BOOT_DISK "/disk"

/* Mounts /proc, /sys and /dev, and loads the drivers. */
void boot_system(void);

/* Mounts the disk, or else a tmpfs, at BOOT_DISK. */
void boot_disk(void);

void boot_network(void);

/* Maps the shared memory at DOMAIN_ADDRESS. Returns the register that interrupts a client. */
volatile unsigned int *boot_shared_memory(void);

/* Opens the serial port with this number. */
int boot_port(int number);

#endif
