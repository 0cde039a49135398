// SPDX-License-Identifier: MIT
/* HAProxy. It forbids itself new processes, and if root starts it, leaves root and its files. */
#include <sys/stat.h>

#include "server.h"

#define SETTINGS "haproxy.cfg"
#define BODY_SIZE 512
/* HAProxy closes idle connections to the origin once they take a fifth of its descriptors. */
#define MAX_CONNECTIONS 4000

static const char settings[] = "global\n"
			       "  maxconn %d\n"
			       "  nbthread 1\n"
			       "%s"
			       "defaults\n"
			       "  mode http\n"
			       "  timeout connect 60s\n"
			       "  timeout client 60s\n"
			       "  timeout server 60s\n"
			       "listen site\n"
			       "  bind 127.0.0.1:%s\n"
			       "  %s\n";

static void configure(struct instance *instance, const char *action)
{
	const char *confinement = geteuid() ? "" : "  chroot empty\n  user nobody\n";

	mkdir("empty", 0555);
	make_text_file(SETTINGS,
		       format(settings, MAX_CONNECTIONS, confinement, instance->port, action));
	server_arguments(instance, "haproxy", "-db", "-f", SETTINGS);
	instance->service.descriptors = 2L * MAX_CONNECTIONS;
}

static void configure_reply(struct instance *instance)
{
	configure(instance, format("http-request return content-type text/plain string %s",
				   sample_text(BODY_SIZE, 0)));
}

static void configure_proxy(struct instance *instance)
{
	struct dialogue pages = { 0 };

	for (int page = 0; page < DIALOGUE_LENGTH; page++) {
		pages.exchanges[page].request = message_of(http_request(page));
		pages.exchanges[page].reply =
			message_of(format("HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s",
					  BODY_SIZE, sample_text(BODY_SIZE, page)));
	}
	configure(instance, format("server origin 127.0.0.1:%s",
				   origin_start(&pages, (struct message){ 0 })));
}

#define HAPROXY .program = "haproxy", .package = "haproxy", .fetched = "servers"

static const struct server replier = { HAPROXY, .configure = configure_reply,
				       .populate = http_populate_fixed };
static const struct server proxy = { HAPROXY, .configure = configure_proxy,
				     .populate = http_populate };

SERVER_BENCHMARK(haproxy, "haproxy", 280, "HAProxy gives a fixed reply of 512 bytes",
		 SERVER_GAINS(1.4), &replier, BODY_SIZE);
SERVER_BENCHMARK(haproxy_proxy, "haproxy-proxy", 281,
		 "HAProxy passes requests on, and replies of 512 bytes back", SERVER_NO_TARGET,
		 &proxy, BODY_SIZE);
