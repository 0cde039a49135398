/* SPDX-License-Identifier: MIT */
/*
 * One channel of deferred sends: two producers, a sender, and a review that may stop the outbox.
 * The producers are a thread and its signal handler, or two threads that pass the channel on.
 * Comments name the functions in kmod/sends/ and libmemsc/ring/outbox.c that each part stands for.
 *
 * A byte that is changed, doubled or overtaken fails an assertion. One that is never transmitted
 * shows as an invalid end state, since its producer waits for it. Memory is sequentially consistent.
 * Compiling with -DFAULT=NAME puts in one fault, and each must make the check fail.
 */
#define COMMIT_SWAP 1
#define SHUT_ORDER 2
#define REOPEN_WRITING 3
#define LIMIT_ORDER 4
#define ANNOUNCE_ORDER 5
#define READY_ORDER 6
#define STOP_FLUSH 7
#define DRAIN 8
#ifndef FAULT
#define FAULT 0
#endif

#define CAPACITY 2
#define SENDS 3 /* of one byte each: all but one are the first producer's */

/* The outbox. The first three are the channel's state, which is one word. */
bool open, writing;
byte head;
byte limit, buffer[CAPACITY];
bool ready;

/* The kernel's own. */
byte tail, own_limit;
bool running, socket_lock, outbox_lock;

/* What each place in the stream has been promised to hold. */
byte promised[SENDS];

inline lock(taken)
{
	atomic { !taken -> taken = true }
}

inline flush()
{
	seen = head;
	if
	:: FAULT == LIMIT_ORDER && open -> limit = seen + CAPACITY
	:: else
	fi;
	do
	:: d_step { tail < seen && seen <= own_limit ->
		assert(buffer[tail % CAPACITY] == promised[tail]);
		tail++ }
	:: atomic { !(tail < seen && seen <= own_limit) -> seen = 0; break }
	od
}

inline withdraw()
{
#if FAULT == SHUT_ORDER
	flush();
	open = false;
#else
	open = false;
	flush();
#endif
	own_limit = tail
}

inline set_limit()
{
	d_step { own_limit = tail + CAPACITY; limit = own_limit }
}

/* memsc_channel_renew() and open(). The socket may have no room. */
inline renew()
{
	if
	:: running ->
		if
		:: open -> set_limit()
		:: else ->
			withdraw();
			set_limit();
			atomic {
				if
				:: !writing || FAULT == REOPEN_WRITING ->
					head = tail; writing = false; open = true
				:: else
				fi
			}
		fi
	:: true -> withdraw()
	fi
}

/* memsc_outbox_put() */
inline put(value)
{
	if
	:: atomic { open && !writing -> writing = true; place = head }
		if
		:: place < limit ->
			buffer[place % CAPACITY] = value;
#if FAULT == ANNOUNCE_ORDER
			ready = true;
#endif
			atomic {
				if
				:: (open || FAULT == COMMIT_SWAP) && writing && head == place ->
					promised[place] = value;
					head = place + 1; writing = false;
					last = head; deferred = true
				:: else
				fi;
				place = 0
			}
		:: else -> place = 0
		fi;
		if
		:: deferred -> ready = ready || FAULT != ANNOUNCE_ORDER
		:: else -> writing = false
		fi
	:: atomic { !open || writing }
	fi
}

/* drain(), after which the call's own bytes join the stream; or else grant_to(). */
inline trap()
{
	lock(socket_lock);
	if
	:: true ->
#if FAULT != DRAIN
		flush();
#endif
		assert(tail >= last);
		renew()
	:: true ->
		lock(outbox_lock);
		running = true;
		withdraw();
		renew();
		outbox_lock = false
	fi;
	socket_lock = false
}

proctype producer(byte value; byte left)
{
	byte seen, place, last;
	bool deferred;

	do
	:: left ->
		put(value);
		if
		:: deferred -> deferred = false
		:: else -> trap()
		fi;
		d_step { value++; left-- }
	:: else -> break
	od;
	tail >= last
}

/* take_ready() and transmit(). A pass that has begun goes on though the outbox stops. */
proctype sender()
{
	byte seen;

end:	do
	:: atomic { running && ready -> ready = FAULT == READY_ORDER }
		if
		:: atomic { !socket_lock -> socket_lock = true }
			flush();
#if FAULT == READY_ORDER
			ready = false;
#endif
			renew();
			socket_lock = false
		:: socket_lock -> ready = true
		fi
	od
}

/* stop(), review_stopped() and for_each_socket(). A busy outbox may never stop. */
proctype review()
{
	byte seen;

	if
	:: true -> goto done
	:: lock(outbox_lock); running = false
	fi;
	do
	:: running -> break
	:: atomic { !running && !socket_lock -> socket_lock = true }
#if FAULT == STOP_FLUSH
		open = false;
#else
		withdraw();
#endif
		socket_lock = false;
		break
	:: !running && socket_lock ->
		open = false;
		ready = true;
		outbox_lock = false;
		lock(outbox_lock)
	od;
	outbox_lock = false;
done:	skip
}

init
{
	atomic {
		running = true; open = true; limit = CAPACITY; own_limit = CAPACITY;
		run producer(1, SENDS - 1); run producer(SENDS, 1); run sender(); run review()
	}
}
