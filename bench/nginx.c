// SPDX-License-Identifier: MIT
/* nginx, as one process. It sends a small file and its header with one writev(). */
#include "server.h"

#define SETTINGS "nginx.conf"

static const char settings[] =
	"daemon off; master_process off; pid pid; events {}\n"
	"http {\n"
	"  access_log off; keepalive_requests 1000000000;\n"
	"  client_body_temp_path temp; fastcgi_temp_path temp;\n"
	"  proxy_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;\n"
	"  server { listen 127.0.0.1:%s; root site; }\n"
	"}\n";

static void configure(struct instance *instance)
{
	http_make_site(instance);
	make_text_file(SETTINGS, format(settings, instance->port));
	server_arguments(instance, "nginx", "-p", ".", "-c", SETTINGS, "-e", "stderr");
}

static const struct server nginx = {
	.program = "nginx",
	.package = "nginx",
	.fetched = "servers",
	.configure = configure,
	.populate = http_populate,
};

SERVER_BENCHMARK(nginx, "nginx", 282, "nginx serves files of 512 bytes", SERVER_GAINS(1.3), &nginx,
		 512);
