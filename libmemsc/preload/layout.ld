/* SPDX-License-Identifier: MIT */
/*
 * Every program pays for each mapping and each page that the library needs at
 * its start. With the large, seldom used variables ahead of the others, those
 * share the file's last page, and .bss needs no mapping of its own.
 */
SECTIONS
{
	.data.seldom : {
		BYTE(0)
		*(.bss.seldom)
		. = ALIGN(4096);
	}
}
INSERT AFTER .tbss;
