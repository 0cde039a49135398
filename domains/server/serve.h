/* SPDX-License-Identifier: MIT */
/* A server's loop. It makes whatever call it is given: only its client knows what calls mean. */
#ifndef MEMSC_DOMAIN_SERVE_H
#define MEMSC_DOMAIN_SERVE_H

/* Writing a channel's number, shifted left by 16, here signals its eventfd. */
extern volatile unsigned int *serve_interrupt_register;

/* For a child of init: drops init's descriptors, and serves the channel for ever. */
void serve_new_client(unsigned int index);

void serve_interrupt_client(unsigned int index);

#endif
