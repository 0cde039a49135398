/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MEMSC_DEVICE_H
#define MEMSC_DEVICE_H

int memsc_device_register(void);
void memsc_device_unregister(void);

#endif
