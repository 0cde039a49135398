// SPDX-License-Identifier: MIT
#include "execs.h"

#include <fcntl.h>
#include <paths.h>

#include "binary.h"
#include "launch.h"
#include "lookup.h"
#include "text.h"

static char **own_environment(void)
{
	char ***environment = lookup_first("__environ", GLIBC_BASE);

	return environment ? *environment : NULL;
}

static const char *search_path(void)
{
	for (char **variable = own_environment(); variable && *variable; variable++)
		if (memsc_after(*variable, "PATH="))
			return memsc_after(*variable, "PATH=");
	return MEMSC_DEFAULT_PATH;
}

/* What follows the null pointer that ends the words of execle(). */
static long after_list(const struct call *call)
{
	unsigned int index = 1;

	while (call_argument(call, index))
		index++;
	return call_argument(call, index + 1);
}

void execs_check(const struct symbol *symbol, const struct call *call)
{
	const long *args = call->args;
	const char *path = (const char *)args[0];
	int at = AT_FDCWD;
	long envp;

	switch (symbol->flags >> SYMBOL_EXEC_SHIFT) {
	case SYMBOL_EXEC_SHELL:
		path = _PATH_BSHELL;
		/* fall through */
	case SYMBOL_EXEC_PLAIN:
		envp = (long)own_environment();
		break;
	case SYMBOL_EXEC_LIST:
		envp = after_list(call);
		break;
	case SYMBOL_EXEC_FD:
		at = (int)args[0];
		path = "";
		/* fall through */
	case SYMBOL_EXEC_ENVP:
		envp = args[2];
		break;
	case SYMBOL_EXEC_SPAWN:
		path = (const char *)args[1];
		envp = args[5];
		break;
	default:
		if (symbol->nr == SYMBOL_ANY_CALL)
			memsc_launch_check_call(args[0], args + 1);
		else
			memsc_launch_check_call(symbol->nr, args);
		return;
	}
	memsc_launch_check(at, path, symbol->flags & SYMBOL_SEARCHES ? search_path() : NULL,
			   (char **)envp);
}
