// SPDX-License-Identifier: MIT
/* Node's own HTTP server. */
#include "server.h"

#define SCRIPT "server.cjs"

static const char script[] =
	"const fs = require('fs');\n"
	"const pages = new Map(fs.readdirSync('site').map(\n"
	"  name => ['/' + name, fs.readFileSync('site/' + name, 'latin1')]));\n"
	"require('http').createServer({ keepAliveTimeout: 60000 }, (request, response) => {\n"
	"  response.end(pages.get(request.url));\n"
	"}).listen(%s, '127.0.0.1');\n";

static void configure(struct instance *instance)
{
	http_make_site(instance);
	make_text_file(SCRIPT, format(script, instance->port));
	server_arguments(instance, "node", SCRIPT);
}

static const struct server node = {
	.program = "node",
	.package = "nodejs",
	.fetched = "nodejs",
	.configure = configure,
	.populate = http_populate,
	.warm_up_requests = 20000, /* until its compiler has finished */
};

SERVER_BENCHMARK(node, "node", 285, "Node's HTTP server gives 512 bytes from memory",
		 SERVER_NO_TARGET, &node, 512, .windows = 4);
