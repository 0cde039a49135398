// SPDX-License-Identifier: MIT
#include "choice.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int memsc_choice(const char *variable, const char *(*name)(int index))
{
	const char *value = secure_getenv(variable) ?: "";
	size_t length;

	while (isspace((unsigned char)*value))
		value++;
	for (length = strlen(value); length && isspace((unsigned char)value[length - 1]);)
		length--;
	if (!length)
		return 0;
	for (int index = 0; name(index); index++)
		if (strlen(name(index)) == length && !strncasecmp(name(index), value, length))
			return index;
	return -EINVAL;
}
