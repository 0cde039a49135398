// SPDX-License-Identifier: MIT
/* Another preloaded library, which makes /dev/zero yield nothing but 'z'. */
#include <dlfcn.h>
#include <unistd.h>

ssize_t read(int fd, void *buffer, size_t size)
{
	typeof(read) *next = dlsym(RTLD_NEXT, "read");
	ssize_t got = next(fd, buffer, size);

	for (ssize_t i = 0; i < got; i++)
		((char *)buffer)[i] = ((char *)buffer)[i] ?: 'z';
	return got;
}
