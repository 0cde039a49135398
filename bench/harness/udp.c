// SPDX-License-Identifier: MIT
#include "udp.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "layout.h"
#include "module.h"
#include "multishot.h"

#define WARM_UP_BURSTS bench_span(4)
#define BURSTS bench_span(60)

static const struct udp_work *work;
static const char *pin;

static struct {
	_Alignas(8) char data[UDP_MAX_SIZE];
	struct sockaddr_in peer;
	struct iovec vector;
} packets[UDP_BATCH];
static struct mmsghdr messages[UDP_BATCH];

int udp_socket(int peer)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) ||
	    (peer >= 0 && (getsockname(peer, (struct sockaddr *)&address, &size) ||
			   connect(fd, (struct sockaddr *)&address, size))))
		die_errno("cannot make a UDP socket");
	return fd;
}

static int64_t process_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * 1000000000 + used.tv_nsec;
}

static void time_bursts(struct trial *trial, void (*serve)(void *context), void *context)
{
	int64_t serving = 0, cpu = 0;

	for (long burst = -WARM_UP_BURSTS; burst < BURSTS; burst++) {
		if (!burst) {
			serving = cpu = 0;
			trial_start(trial);
		}
		work->queue();
		cpu -= process_cpu_ns();
		serving -= bench_now();
		serve(context);
		serving += bench_now();
		cpu += process_cpu_ns();
		work->check();
	}
	if (trial_stop_part(trial, BURSTS * UDP_BURST, serving))
		trial_program_cpu(trial, cpu);
}

static long answer(int i, long size)
{
	if (size < 0)
		die("the server cannot receive");
	return work->answer ? work->answer(packets[i].data, size) : size;
}

static void serve_by_traps(void *unused)
{
	struct sockaddr *peer = work->replies ? (struct sockaddr *)&packets[0].peer : NULL;

	for (int i = 0; i < UDP_BURST; i++) {
		socklen_t length = sizeof(packets[0].peer);
		long size = answer(
			0, recvfrom(work->in, packets[0].data, UDP_MAX_SIZE, 0, peer, &length));

		bench_expect("sendto", sendto(work->out, packets[0].data, size, 0, peer, length),
			     size);
	}
}

void udp_time_traps(struct trial *trial, const struct udp_work *given)
{
	work = given;
	time_bursts(trial, serve_by_traps, NULL);
}

static void prepare_message(int i)
{
	packets[i].vector = (struct iovec){ packets[i].data, UDP_MAX_SIZE };
	messages[i].msg_hdr = (struct msghdr){
		.msg_name = work->replies ? &packets[i].peer : NULL,
		.msg_namelen = work->replies ? sizeof(packets[i].peer) : 0,
		.msg_iov = &packets[i].vector,
		.msg_iovlen = 1,
	};
}

static void serve_by_mmsg(void *unused)
{
	for (int count, left = UDP_BURST; left; left -= count) {
		for (int i = 0; i < UDP_BATCH; i++)
			prepare_message(i);
		count = recvmmsg(work->in, messages, UDP_BATCH, MSG_WAITFORONE, NULL);
		if (count < 0)
			die_errno("recvmmsg");
		for (int i = 0; i < count; i++)
			packets[i].vector.iov_len = answer(i, messages[i].msg_len);
		bench_expect("sendmmsg", sendmmsg(work->out, messages, count, 0), count);
	}
}

void udp_time_mmsg(struct trial *trial, const struct udp_work *given)
{
	work = given;
	time_bursts(trial, serve_by_mmsg, NULL);
}

/*
 * Receives or sends one batch. The sockets are io_uring's registered files 0 and 1. Where no peer's
 * address is needed, this uses recv and send, which are cheaper than recvmsg and sendmsg.
 */
static void transfer_batch(struct io_uring *ring, bool sends)
{
	struct io_uring_cqe *completion;
	unsigned int head;

	for (int i = 0; i < UDP_BATCH; i++) {
		struct io_uring_sqe *request = uring_request(ring);

		if (!sends)
			prepare_message(i);
		if (work->replies && sends)
			io_uring_prep_sendmsg(request, 1, &messages[i].msg_hdr, 0);
		else if (work->replies)
			io_uring_prep_recvmsg(request, 0, &messages[i].msg_hdr, 0);
		else if (sends)
			io_uring_prep_send(request, 1, packets[i].data, packets[i].vector.iov_len,
					   0);
		else
			io_uring_prep_recv(request, 0, packets[i].data, UDP_MAX_SIZE, 0);
		io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
		io_uring_sqe_set_data64(request, i);
	}
	uring_await(ring, UDP_BATCH);
	io_uring_for_each_cqe(ring, head, completion) {
		int i = (int)completion->user_data;

		if (sends)
			bench_expect("io_uring's send", completion->res,
				     (long)packets[i].vector.iov_len);
		else
			packets[i].vector.iov_len = answer(i, completion->res);
	}
	io_uring_cq_advance(ring, UDP_BATCH);
}

static void serve_by_uring(void *ring)
{
	for (int i = 0; i < UDP_BURST / UDP_BATCH; i++) {
		transfer_batch(ring, false);
		transfer_batch(ring, true);
	}
}

static void time_ring(struct trial *trial, struct io_uring *ring)
{
	struct multishot server = { work, ring, uring_buffer_ring(ring, UDP_BURST) };

	bench_expect("io_uring_register_files",
		     io_uring_register_files(ring, (int[]){ work->in, work->out }, 2), 0);
	time_bursts(trial, serve_by_uring, ring);
	if (server.pool)
		time_bursts(trial, multishot_serve, &server);
	multishot_stop(&server);
}

void udp_time_uring(struct trial *trial, const struct udp_work *given)
{
	work = given;
	uring_each_mode(trial, 2 * UDP_BURST, time_ring);
}

/*
 * As root, loads the program into a BPF file system that is mounted nowhere, so that it is unloaded
 * when this process ends. Anyone else uses the program that is pinned as @name.
 */
void udp_load_program(const char *name, const char *file)
{
	int context, root;
	struct memsc_info info;
	const char *fix;
	pid_t loader;

	pin = name;
	if (geteuid() || module_query(&info) || module_programs_off(&info, &fix))
		return;
	context = fsopen("bpf", FSOPEN_CLOEXEC);
	root = fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) ? -1 : fsmount(context, 0, 0);
	close(context);
	if (root < 0)
		return;
	pin = format("/proc/self/fd/%d/%s", root, name);
	loader = bench_fork();
	if (!loader) {
		execl(layout_path(LAYOUT_COMMAND), "memsc", "prog", "load", layout_path(file), pin,
		      NULL);
		die_errno("cannot run memsc prog");
	}
	bench_reap(loader, "memsc prog load");
}

struct memsc_prog *udp_open_program(struct trial *trial)
{
	struct memsc_prog *prog;
	int error = memsc_prog_open(&prog, pin, NULL);

	if (error)
		trial_skip(trial, "the program %s is not in the kernel: %s", pin, strerror(-error));
	return prog;
}

struct runs {
	struct memsc_prog *prog;
	bool posted;
	long *args, *limit;
};

static void serve_by_program(void *context)
{
	struct runs *runs = context;

	*runs->limit += UDP_BURST;
	bench_expect("the program",
		     runs->posted ? memsc_retval(memsc_add_prog(runs->prog, runs->args, 4,
								MEMSC_FOREVER)) :
				    memsc_prog_run(runs->prog, runs->args, 4),
		     0);
}

/* Times an eBPF program. It has no fallback here, so a run that the module hands back fails. */
void udp_time_program(struct trial *trial, const struct udp_work *given, struct memsc_prog *prog,
		      bool posted, long args[4], long *limit)
{
	struct memsc_prog_counters passes;

	work = given;
	time_bursts(trial, serve_by_program, &(struct runs){ prog, posted, args, limit });
	bench_expect("memsc_prog_get_counters", memsc_prog_get_counters(prog, &passes), 0);
	trial_forwarded(trial, passes.kernel_passes, passes.kernel_passes + passes.user_passes);
}
