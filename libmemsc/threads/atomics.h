/* SPDX-License-Identifier: MIT */
/* Short names for atomic accesses. All but the first three are sequentially consistent. */
#ifndef MEMSC_ATOMICS_H
#define MEMSC_ATOMICS_H

#define read_once(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define write_once(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define store_release(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define add_to(field, value) __atomic_add_fetch(&(field), value, __ATOMIC_SEQ_CST)
#define exchange(field, value) __atomic_exchange_n(&(field), value, __ATOMIC_SEQ_CST)
#define set_bits(field, bits) __atomic_fetch_or(&(field), bits, __ATOMIC_SEQ_CST)
#define clear_bits(field, bits) __atomic_fetch_and(&(field), ~(bits), __ATOMIC_SEQ_CST)
/* On failure, *@expected becomes what was found. */
#define compare_exchange(field, expected, value)                                        \
	__atomic_compare_exchange_n(&(field), expected, value, false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_SEQ_CST)

#endif
