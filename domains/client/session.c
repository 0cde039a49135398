// SPDX-License-Identifier: MIT
#include "session.h"

#include "files.h"
#include "identity.h"
#include "mutex.h"
#include "supervisor.h"

#define GROWTH_PAUSE (100 * MEMSC_MILLISECOND)

static struct remote_session *session_of(int service)
{
	return &this_process()->sessions[service];
}

static bool is_alive(struct remote_session *session)
{
	if (session->board && read_once(session->board->dead))
		session_fail(session);
	return session->board && !read_once(session->failed);
}

static void add_link(struct remote_session *session, struct grant *grant, int connection)
{
	unsigned int index = grant->answer.channel;

	session->links[session->link_count] = (struct remote_link){
		.channel = domain_channel(session->board, index),
		.index = index,
		.connection = connection,
		.interrupt = grant_take(grant, DOMAIN_FD_INTERRUPT),
	};
	__atomic_add_fetch(&session->link_count, 1, __ATOMIC_SEQ_CST);
	grant_close(grant);
}

/* Maps the domain, and makes the channel of session->supervisor the first link. */
static long install(struct remote_session *session, struct grant *grant)
{
	long error =
		session_map(session, grant->fds[DOMAIN_FD_MEMORY], grant->fds[DOMAIN_FD_COUNTERS]);

	if (error) {
		grant_close(grant);
		return error;
	}
	session->doorbell = grant_take(grant, DOMAIN_FD_DOORBELL);
	session->failed = false;
	add_link(session, grant, session->supervisor);
	return 0;
}

static void uninstall(struct remote_session *session)
{
	if (!session->board)
		return;
	while (session->link_count) {
		struct remote_link *link = &session->links[--session->link_count];

		file_close_hidden(link->interrupt);
		if (session->link_count)
			file_close_hidden(link->connection);
	}
	file_close_hidden(session->doorbell);
	session_unmap(session);
}

static void replace_supervisor(struct remote_session *session, int connection)
{
	file_close_hidden(session->supervisor);
	session->supervisor = connection;
}

/* A domain that was stopped and started again has a new supervisor. */
static long ask_for_mirror(int service, struct grant *grant)
{
	struct remote_session *session = session_of(service);
	long result = supervisor_ask(session->supervisor, DOMAIN_ASK_OPEN, grant);

	if (result != -EPIPE)
		return result;
	result = supervisor_connect(service);
	if (result < 0)
		return result;
	replace_supervisor(session, result);
	return supervisor_ask(session->supervisor, DOMAIN_ASK_OPEN, grant);
}

static struct remote_call first_link(int service)
{
	struct remote_session *session = session_of(service);

	return (struct remote_call){ .service = service,
				     .session = session,
				     .link = session->links };
}

static long enter_mount(int service)
{
	struct process *process = this_process();
	struct remote_call call = first_link(service);
	long path = call_put(&call, services[service].directory, services[service].length + 1);

	if (call_run(&call, DOMAIN_ENTER, path))
		return -EIO;
	mutex_lock(&process->mutex);
	path = process->state.cwd_service == service ?
		       call_put(&call, process->state.cwd, PATH_MAX) :
		       0;
	mutex_unlock(&process->mutex);
	/* If the directory has gone, the mirror stays in its root, which has nothing to find. */
	if (path)
		call_run(&call, __NR_chdir, path);
	return 0;
}

static long make_mirror(int service)
{
	struct remote_session *session = session_of(service);
	struct grant grant;
	long error;

	uninstall(session);
	error = ask_for_mirror(service, &grant);
	if (error)
		return error == -EMFILE || error == -ENOBUFS ? error : service_failure(service);
	replace_supervisor(session, grant_take(&grant, DOMAIN_FD_CONNECTION));
	session->epoch++;
	error = install(session, &grant);
	if (!error && service != network_service && (error = enter_mount(service)))
		session_fail(session);
	return error;
}

/* Another link, whose server shares the files of the first. That one must be free. */
static long grow(int service)
{
	struct remote_call call = first_link(service);
	struct grant grant;
	long error = supervisor_ask(call.session->supervisor, DOMAIN_ASK_RESERVE, &grant);

	if (error)
		return error == -EMFILE || error == -ENOBUFS ? error : service_failure(service);
	error = call_run(&call, DOMAIN_CLONE, grant.answer.channel, grant.answer.generation, true);
	if (!error)
		add_link(call.session, &grant, grant_take(&grant, DOMAIN_FD_CONNECTION));
	grant_close(&grant);
	return error ? service_failure(service) : 0;
}

static void await_release(struct remote_session *session)
{
	unsigned int seen = session->releases;

	session->waiters++;
	mutex_unlock(&session->mutex);
	memsc_trap(__NR_futex, &session->releases, FUTEX_WAIT_PRIVATE, seen, 0);
	mutex_lock(&session->mutex);
	session->waiters--;
}

/*
 * The first link never makes a call that may block, so that it can always start another. It is the
 * last choice, so that a single thread keeps a single server polling. Any call on a file may wait,
 * for a FIFO or the disk, so threads use it only if no other link can be had.
 */
static long find_link(int service, unsigned int epoch, bool may_block, struct remote_link **found)
{
	struct remote_session *session = session_of(service);
	long error = 0;

	while (!error) {
		bool alive = is_alive(session);

		if (epoch != ANY_EPOCH && (!alive || epoch != session->epoch))
			return service_failure(service);
		if (!alive && !session->busy_links) {
			error = make_mirror(service);
			epoch = session->epoch;
			continue;
		}
		for (unsigned int i = 1; alive && i < session->link_count; i++) {
			*found = &session->links[i];
			if (!(*found)->busy)
				return 0;
		}
		*found = session->links;
		if (!alive || (*found)->busy) {
			await_release(session);
		} else if (may_block) {
			error = grow(service);
		} else if (!this_process()->has_threads || trap_for_time() < session->next_growth) {
			return 0;
		} else if (grow(service)) {
			session->next_growth = trap_for_time() + GROWTH_PAUSE;
			return 0;
		}
	}
	return error;
}

long call_begin(struct remote_call *call, int service, unsigned int epoch, bool may_block)
{
	struct remote_session *session = session_of(service);
	long error;

	*call = (struct remote_call){ .service = service, .session = session };
	mutex_lock(&session->mutex);
	error = find_link(service, epoch, may_block, &call->link);
	if (!error) {
		call->link->busy = true;
		session->busy_links++;
	}
	mutex_unlock(&session->mutex);
	if (!error && (error = identity_update(call)))
		call_end(call);
	return error;
}

void call_end(struct remote_call *call)
{
	struct remote_session *session = call->session;
	bool awaited;

	mutex_lock(&session->mutex);
	call->link->busy = false;
	session->busy_links--;
	session->releases++;
	awaited = session->waiters;
	mutex_unlock(&session->mutex);
	if (awaited)
		memsc_trap(__NR_futex, &session->releases, FUTEX_WAKE_PRIVATE, INT_MAX);
}

long call_on_file(struct remote_file file, long nr, long a1, long a2)
{
	struct remote_call call;
	long result = call_begin(&call, file.service, file.epoch, false);

	if (result)
		return result;
	result = call_run(&call, nr, file.remote, a1, a2);
	call_end(&call);
	return result;
}

bool session_is_alive(int service, unsigned int epoch)
{
	struct remote_session *session = session_of(service);
	bool alive;

	mutex_lock(&session->mutex);
	alive = is_alive(session) && session->epoch == epoch;
	mutex_unlock(&session->mutex);
	return alive;
}

void session_settle(int service)
{
	struct remote_session *session = session_of(service);
	struct grant grant;

	mutex_lock(&session->mutex);
	supervisor_ask(session->supervisor, DOMAIN_ASK_SETTLE, &grant);
	mutex_unlock(&session->mutex);
}

void session_attach(int service)
{
	struct remote_call call;

	if (!call_begin(&call, service, ANY_EPOCH, false))
		call_end(&call);
}

long session_reserve(int service, struct remote_session *child, unsigned int *generation)
{
	struct remote_session *session = session_of(service);
	struct grant grant;
	long error = -EIO;

	mutex_lock(&session->mutex);
	child->epoch = session->epoch;
	if (is_alive(session))
		error = supervisor_ask(session->supervisor, DOMAIN_ASK_RESERVE, &grant);
	if (!error) {
		child->supervisor = grant_take(&grant, DOMAIN_FD_CONNECTION);
		*generation = grant.answer.generation;
		error = install(child, &grant);
	} else if (error == -EIO || error == -EPIPE) {
		supervisor_ask(session->supervisor, DOMAIN_ASK_CONNECTION, &grant);
		child->supervisor = grant_take(&grant, DOMAIN_FD_CONNECTION);
		error = 0;
	}
	mutex_unlock(&session->mutex);
	return error;
}

long session_fork(int service, struct remote_session *child, unsigned int generation)
{
	struct remote_call call;
	long error;

	if (!child->board)
		return 0;
	error = call_begin(&call, service, child->epoch, false);
	if (!error) {
		error = call_run(&call, DOMAIN_CLONE, child->links[0].index, generation, false);
		call_end(&call);
	}
	child->failed = error;
	/* A domain's failure is no reason for a fork to fail. */
	return error == -EAGAIN ? error : 0;
}

unsigned int session_resume(int service, int connection, bool alive)
{
	struct remote_call call = first_link(service);
	struct grant grant;

	call.session->supervisor = connection;
	if (!alive || supervisor_ask(connection, DOMAIN_ASK_AGAIN, &grant) ||
	    install(call.session, &grant))
		return 0;
	call_abandon(&call);
	return ++call.session->epoch;
}
