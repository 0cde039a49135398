// SPDX-License-Identifier: MIT
/* Every way in which threads wait for one another. */
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>

#include "diff_scenario.h"

#define CREW 8
#define ROUNDS 200

/* For functions that return their error. */
#define SHOW_ERROR(expression) say("%s: %s", #expression, strerror(expression))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sem_t ready, go;
static long counter;

static void run_crew(void *(*function)(void *), void *argument)
{
	pthread_t threads[CREW];
	long wrong = 0;

	for (long i = 0; i < CREW; i++)
		threads[i] = start_thread(function, argument ? argument : (void *)i);
	for (int i = 0; i < CREW; i++)
		wrong += (long)join(threads[i]);
	SHOW(wrong);
	SHOW(counter);
	prove_forwarding();
}

static pthread_mutex_t *make_mutex(int type, int protocol, int robust, int shared)
{
	pthread_mutex_t *made = mmap(NULL, sizeof(*made), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;

	ASSURE(made != MAP_FAILED && !pthread_mutexattr_init(&attributes));
	ASSURE(!pthread_mutexattr_settype(&attributes, type));
	ASSURE(!pthread_mutexattr_setprotocol(&attributes, protocol));
	ASSURE(!pthread_mutexattr_setrobust(&attributes, robust));
	ASSURE(!pthread_mutexattr_setpshared(&attributes, shared));
	ASSURE(!pthread_mutex_init(made, &attributes));
	return made;
}

/* Yielding with the lock held makes the others wait for it. */
static void *count_under(void *lock)
{
	for (int i = 0; i < ROUNDS / 4; i++) {
		long before;

		ASSURE(!pthread_mutex_lock(lock));
		before = counter;
		if (i % 8 == 0)
			sched_yield();
		counter = before + 1;
		ASSURE(!pthread_mutex_unlock(lock));
	}
	return NULL;
}

SCENARIO(every_kind_of_mutex_excludes)
{
	static const int kinds[][4] = {
		{ PTHREAD_MUTEX_NORMAL },
		{ PTHREAD_MUTEX_RECURSIVE },
		{ PTHREAD_MUTEX_ERRORCHECK },
		{ PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT },
		{ PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST },
		{ PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, 0, PTHREAD_PROCESS_SHARED },
		{ PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_ROBUST,
		  PTHREAD_PROCESS_SHARED },
	};

	for (size_t i = 0; i < COUNT(kinds); i++)
		run_crew(count_under,
			 make_mutex(kinds[i][0], kinds[i][1], kinds[i][2], kinds[i][3]));
}

static void *misuse(void *lock)
{
	SHOW_ERROR(pthread_mutex_trylock(lock));
	SHOW_ERROR(pthread_mutex_unlock(lock));
	return NULL;
}

static void *lock_twice(void *lock)
{
	SHOW_ERROR(pthread_mutex_lock(lock));
	join(start_thread(misuse, lock));
	SHOW_ERROR(pthread_mutex_lock(lock));
	SHOW_ERROR(pthread_mutex_unlock(lock));
	SHOW_ERROR(pthread_mutex_unlock(lock));
	return NULL;
}

SCENARIO(a_mutex_knows_its_owner)
{
	join(start_thread(lock_twice, make_mutex(PTHREAD_MUTEX_RECURSIVE, 0, 0, 0)));
	join(start_thread(lock_twice, make_mutex(PTHREAD_MUTEX_ERRORCHECK, 0, 0, 0)));
	join(start_thread(lock_twice,
			  make_mutex(PTHREAD_MUTEX_RECURSIVE, 0, 0, PTHREAD_PROCESS_SHARED)));
	prove_forwarding();
}

static void *lock_and_leave(void *lock)
{
	ASSURE(!pthread_mutex_lock(lock));
	return NULL;
}

static void *lock_and_die(void *lock)
{
	ASSURE(!pthread_mutex_lock(lock));
	return (void *)(long)kill(getpid(), SIGKILL);
}

static void *recover(void *lock)
{
	SHOW_ERROR(pthread_mutex_lock(lock));
	SHOW_ERROR(pthread_mutex_consistent(lock));
	SHOW_ERROR(pthread_mutex_unlock(lock));
	return NULL;
}

SCENARIO(a_robust_mutex_reports_its_owners_death)
{
	pthread_mutex_t *private = make_mutex(0, 0, PTHREAD_MUTEX_ROBUST, 0);
	pthread_mutex_t *shared = make_mutex(0, 0, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_SHARED);
	pid_t child;

	join(start_thread(lock_and_leave, private));
	join(start_thread(recover, private));
	IN_CHILD(child)
		join(start_thread(lock_and_die, shared));
	show_end(child);
	join(start_thread(recover, shared));
	prove_forwarding();
}

static void *take_turns(void *number)
{
	ASSURE(!pthread_mutex_lock(&mutex));
	for (int i = 0; i < ROUNDS / 4; i++) {
		while (counter % CREW != (long)number)
			ASSURE(!pthread_cond_wait(&changed, &mutex));
		counter++;
		ASSURE(!pthread_cond_broadcast(&changed));
	}
	ASSURE(!pthread_mutex_unlock(&mutex));
	return NULL;
}

SCENARIO(a_condition_variable_passes_the_turn_round)
{
	run_crew(take_turns, NULL);
}

static void *read_and_write(void *lock)
{
	long torn = 0;

	for (int i = 0; i < ROUNDS / 4; i++) {
		bool writes = i % 4 == 0;

		ASSURE(!(writes ? pthread_rwlock_wrlock(lock) : pthread_rwlock_rdlock(lock)));
		if (writes)
			counter++;
		sched_yield();
		if (writes)
			counter++;
		torn += counter % 2;
		ASSURE(!pthread_rwlock_unlock(lock));
	}
	return (void *)torn;
}

SCENARIO(readers_never_see_a_writer_at_work)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

	run_crew(read_and_write, &lock);
}

static void *meet(void *barrier)
{
	long early = 0;

	for (int i = 1; i <= ROUNDS / 8; i++) {
		if (pthread_barrier_wait(barrier) == PTHREAD_BARRIER_SERIAL_THREAD)
			counter++;
		pthread_barrier_wait(barrier);
		early += counter != i;
	}
	return (void *)early;
}

SCENARIO(a_barrier_holds_everyone_until_all_have_come)
{
	pthread_barrier_t barrier;

	ASSURE(!pthread_barrier_init(&barrier, NULL, CREW));
	run_crew(meet, &barrier);
}

static void *trade(void *number)
{
	for (int i = 0; i < ROUNDS; i++) {
		MUST(sem_wait((long)number % 2 ? &ready : &go));
		counter++;
		MUST(sem_post((long)number % 2 ? &go : &ready));
	}
	return NULL;
}

SCENARIO(semaphores_pass_a_token)
{
	MUST(sem_init(&ready, 0, 1));
	MUST(sem_init(&go, 1, 0));
	run_crew(trade, NULL);
}

static void initialise_slowly(void)
{
	usleep(2000);
	counter++;
}

static void *initialise(void *once)
{
	ASSURE(!pthread_once(once, initialise_slowly));
	return (void *)(long)(counter != 1);
}

SCENARIO(once_runs_once_and_the_others_wait_for_it)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	run_crew(initialise, &once);
}

static void *spin(void *lock)
{
	for (int i = 0; i < 2; i++) {
		ASSURE(!pthread_spin_lock(lock));
		usleep(100);
		counter++;
		ASSURE(!pthread_spin_unlock(lock));
	}
	return NULL;
}

SCENARIO(the_holder_of_a_spin_lock_gets_to_release_it)
{
	static pthread_spinlock_t lock;

	ASSURE(!pthread_spin_init(&lock, 0));
	run_crew(spin, (void *)&lock);
}

static struct timespec soon(clockid_t clock)
{
	struct timespec time;

	MUST(clock_gettime(clock, &time));
	time.tv_nsec += 3000000;
	time.tv_sec += time.tv_nsec / 1000000000;
	time.tv_nsec %= 1000000000;
	return time;
}

static void show_passed(clockid_t clock, struct timespec time)
{
	struct timespec now;

	MUST(clock_gettime(clock, &now));
	SHOW(now.tv_sec > time.tv_sec ||
	     (now.tv_sec == time.tv_sec && now.tv_nsec >= time.tv_nsec));
}

#define TIME_OUT(clock, show, expression)           \
	do {                                        \
		struct timespec time = soon(clock); \
                                                    \
		show(expression);                   \
		show_passed(clock, time);           \
	} while (0)

static void *time_out(void *rwlock)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;

	TIME_OUT(CLOCK_REALTIME, SHOW_ERROR, pthread_mutex_timedlock(&mutex, &time));
	TIME_OUT(CLOCK_REALTIME, SHOW_ERROR, pthread_rwlock_timedrdlock(rwlock, &time));
	TIME_OUT(CLOCK_REALTIME, SHOW, sem_timedwait(&ready, &time));
	ASSURE(!pthread_mutex_lock(&own));
	TIME_OUT(CLOCK_REALTIME, SHOW_ERROR, pthread_cond_timedwait(&changed, &own, &time));
	TIME_OUT(CLOCK_MONOTONIC, SHOW_ERROR,
		 clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL));
	TIME_OUT(CLOCK_REALTIME, SHOW_ERROR,
		 clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, NULL));
	TIME_OUT(CLOCK_MONOTONIC, SHOW, usleep(3000));
	SHOW(nanosleep(&(struct timespec){ 0, -1 }, NULL));
	return NULL;
}

SCENARIO(timed_waits_end_at_their_time_and_no_sooner)
{
	static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

	MUST(sem_init(&ready, 0, 0));
	ASSURE(!pthread_mutex_lock(&mutex) && !pthread_rwlock_wrlock(&rwlock));
	join(start_thread(time_out, &rwlock));
	prove_forwarding();
}

/* Some of these are woken before their time, so timers also leave from the middle of a heap. */
static void *wait_briefly(void *number)
{
	unsigned int seed = (long)number;
	long taken = 0;

	for (int i = 0; i < ROUNDS / 8; i++) {
		struct timespec time = soon(CLOCK_REALTIME);

		time.tv_nsec -= time.tv_nsec % (1 + rand_r(&seed) % 3000000);
		taken += !sem_timedwait(&ready, &time);
		if (i % 2)
			MUST(sem_post(&ready));
	}
	__atomic_add_fetch(&counter, taken, __ATOMIC_RELAXED);
	return NULL;
}

SCENARIO(no_post_is_lost_to_a_timeout)
{
	pthread_t threads[CREW * 4];
	int left;

	MUST(sem_init(&ready, 0, 0));
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(wait_briefly, (void *)i);
	for (size_t i = 0; i < COUNT(threads); i++)
		join(threads[i]);
	MUST(sem_getvalue(&ready, &left));
	SHOW(counter + left);
	prove_forwarding();
}

static void unlock(void *lock)
{
	SHOW_ERROR(pthread_mutex_unlock(lock));
}

static void *wait_for_ever(void *lock)
{
	ASSURE(!pthread_mutex_lock(lock));
	pthread_cleanup_push(unlock, lock);
	MUST(sem_post(&ready));
	while (!pthread_cond_wait(&changed, lock))
		;
	pthread_cleanup_pop(0);
	return NULL;
}

SCENARIO(a_cancelled_condition_wait_takes_the_mutex_back)
{
	pthread_mutex_t *lock = make_mutex(PTHREAD_MUTEX_ERRORCHECK, 0, 0, 0);
	pthread_t thread;

	MUST(sem_init(&ready, 0, 0));
	thread = start_thread(wait_for_ever, lock);
	MUST(sem_wait(&ready));
	ASSURE(!pthread_mutex_lock(lock) && !pthread_mutex_unlock(lock));
	ASSURE(!pthread_cancel(thread));
	SHOW(join(thread) == PTHREAD_CANCELED);
	prove_forwarding();
}
