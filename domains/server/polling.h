/* SPDX-License-Identifier: MIT */
/*
 * The idle tiers of a server. It polls its own entry after a call, then the board too, on behalf of
 * the servers that sleep, and at last sleeps itself. With all asleep, the doorbell wakes init.
 */
#ifndef MEMSC_DOMAIN_POLLING_H
#define MEMSC_DOMAIN_POLLING_H

/* Tells the client that the channel's server is awake. */
void polling_start(unsigned int index);

/* Returns when the channel has a call. */
void polling_await_call(unsigned int index);

/* Wakes the servers that have been announced on the board. */
void polling_scan_board(void);

/* For a server that has died, perhaps while it watched the board or was about to wake others. */
void polling_replace(unsigned int dead);

#endif
