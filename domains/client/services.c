// SPDX-License-Identifier: MIT
#include "services.h"

#include <sys/socket.h>

struct remote_service services[MAX_SERVICES];
int service_count;
int network_service = NO_SERVICE;
char *services_variable;

/* Ends the field at *@at, and moves on to the next. Null if @separator does not come. */
static char *take_field(char **at, char separator)
{
	char *field = *at;

	while (**at && **at != separator)
		++*at;
	if (!**at)
		return NULL;
	*(*at)++ = '\0';
	return field;
}

static bool read_line(struct remote_service *service, char **at)
{
	const char *path = take_field(at, '\t'), *directory = take_field(at, '\n');

	if (!path || !directory || strlen(path) >= sizeof(service->supervisor.sun_path) ||
	    strlen(directory) >= PATH_MAX || (*directory && *directory != '/'))
		return false;
	service->supervisor.sun_family = AF_UNIX;
	copy_bytes(service->supervisor.sun_path, path, strlen(path));
	service->directory = directory;
	service->length = service->parent_length = strlen(directory);
	while (service->parent_length && directory[service->parent_length - 1] != '/')
		service->parent_length--;
	return true;
}

/* A program may overwrite its environment, to set its title. */
bool services_read(char *const *envp)
{
	const char *variable = find_variable(envp, MEMSC_DOMAINS_VARIABLE "=");
	size_t size;
	char *at;

	if (!variable)
		return false;
	variable -= sizeof(MEMSC_DOMAINS_VARIABLE);
	size = strlen(variable) + 1;
	services_variable = map_memory(2 * size);
	if (!services_variable)
		return false;
	copy_bytes(services_variable, variable, size);
	copy_bytes(services_variable + size, variable, size);
	for (at = services_variable + size + sizeof(MEMSC_DOMAINS_VARIABLE); *at; service_count++) {
		if (service_count == MAX_SERVICES || !read_line(&services[service_count], &at))
			return false;
		if (!services[service_count].length)
			network_service = service_count;
	}
	return true;
}

int service_of_path(const char *path)
{
	int service = service_count - 1;

	while (service != NO_SERVICE && !service_below(service, path))
		service--;
	return service;
}
