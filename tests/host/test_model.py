# SPDX-License-Identifier: MIT
"""The spin models in tests/model hold, and stop holding when a safeguard is taken out."""

import subprocess
import unittest

LOST_WAKE_UP = "invalid end state"
RUNS_WRONGLY = "!(ran["
WRONG_BYTE = "promised[tail]"


class Model(unittest.TestCase):
    time_limit = 400

    def check(self, arguments, status):
        result = subprocess.run(
            ["tests/model/check", *arguments.split()], capture_output=True, text=True
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def holds(self, arguments):
        self.assertIn("errors: 0", self.check(arguments, 0))

    def fails(self, arguments, error):
        self.assertIn(error, self.check(arguments, 1))

    def test_ordered_calls_survive_every_idle_tier(self):
        self.holds("ordered SCANNER SLEEPS BOUNCES")

    def test_ordered_calls_survive_workers_that_block(self):
        self.holds("ordered SCANNER BLOCKS")

    def test_ordered_calls_run_once_or_are_cancelled(self):
        self.holds("ordered CANCELS")

    def test_a_cancel_may_race_with_a_bounce_and_a_sleep(self):
        self.holds("ordered CALLS=1 SCANNER SLEEPS BLOCKS BOUNCES CANCELS")

    def test_unordered_calls_survive_every_idle_tier(self):
        self.holds("unordered SCANNER SLEEPS CANCELS")

    def test_unordered_calls_run_once_when_workers_block(self):
        self.holds("unordered BLOCKS")

    def test_a_batch_needs_only_one_submit(self):
        self.holds("ordered PREPARES SCANNER")
        self.holds("unordered PREPARES")

    def test_a_poller_must_look_again_after_cooling_a_ring(self):
        self.fails("ordered FAULT=COOL_RECHECK", LOST_WAKE_UP)

    def test_cooling_needs_its_barrier(self):
        self.fails("ordered FAULT=COOL_BARRIER", LOST_WAKE_UP)

    def test_the_board_must_be_read_again_after_raising_the_doorbell(self):
        self.fails("ordered SCANNER FAULT=DOORBELL_RECHECK", LOST_WAKE_UP)

    def test_raising_the_doorbell_needs_its_barrier(self):
        self.fails("ordered SCANNER FAULT=DOORBELL_BARRIER", LOST_WAKE_UP)

    def test_posting_needs_its_barrier(self):
        self.fails("ordered FAULT=POST_BARRIER", LOST_WAKE_UP)

    def test_a_relieved_poller_must_look_at_its_ring_again(self):
        self.fails("ordered BLOCKS FAULT=HANDOVER_RECHECK", LOST_WAKE_UP)

    def test_an_owner_must_look_again_before_it_sleeps(self):
        self.fails("ordered SLEEPS FAULT=SLEEP_RECHECK", LOST_WAKE_UP)

    def test_the_ordered_stream_must_be_claimed(self):
        self.fails("--assertions ordered BLOCKS FAULT=CLAIM", RUNS_WRONGLY)

    def test_the_cancel_byte_must_be_read_after_the_claim(self):
        self.fails("ordered CANCELS FAULT=CANCEL_RECHECK", LOST_WAKE_UP)

    def test_an_interrupt_must_land_before_the_next_call(self):
        self.fails("ordered CANCELS FAULT=INTERRUPT_RECHECK", "cancel[head]")

    def test_a_worker_that_blocks_must_put_its_other_jobs_back(self):
        self.fails("unordered BLOCKS FAULT=PUT_BACK", LOST_WAKE_UP)

    def test_the_cancel_byte_must_be_read_after_a_job_is_taken(self):
        self.fails("unordered CANCELS FAULT=CANCEL_RECHECK", RUNS_WRONGLY)

    def test_a_direct_call_must_read_the_cancel_byte_again_as_a_job(self):
        self.fails("unordered CANCELS FAULT=DIRECT_RECHECK", LOST_WAKE_UP)

    def test_a_job_must_look_again_before_it_sleeps(self):
        self.fails("unordered CANCELS FAULT=WAIT_RECHECK", LOST_WAKE_UP)

    def test_an_event_loop_must_look_again_after_arming(self):
        self.fails("unordered SLEEPS FAULT=ARM_RECHECK", LOST_WAKE_UP)

    def test_the_completion_map_must_be_set_before_its_summary(self):
        self.fails("unordered FAULT=MAP_ORDER", LOST_WAKE_UP)

    def test_deferred_bytes_arrive_once_and_in_order(self):
        self.holds("sends")

    def test_a_send_must_fail_once_its_channel_is_shut(self):
        self.fails("sends FAULT=COMMIT_SWAP", LOST_WAKE_UP)

    def test_a_channel_must_be_shut_before_its_last_bytes_are_read(self):
        self.fails("sends FAULT=SHUT_ORDER", LOST_WAKE_UP)

    def test_a_channel_must_not_reopen_during_a_send(self):
        self.fails("--assertions sends FAULT=REOPEN_WRITING", WRONG_BYTE)

    def test_credit_must_be_given_after_the_bytes_are_read(self):
        self.fails("--assertions sends FAULT=LIMIT_ORDER", WRONG_BYTE)

    def test_a_send_must_be_announced_after_it_is_committed(self):
        self.fails("sends FAULT=ANNOUNCE_ORDER", LOST_WAKE_UP)

    def test_a_sender_must_clear_the_ready_bit_before_it_reads_the_head(self):
        self.fails("sends FAULT=READY_ORDER", LOST_WAKE_UP)

    def test_an_outbox_that_stops_must_transmit_what_is_left(self):
        self.fails("sends FAULT=STOP_FLUSH", LOST_WAKE_UP)

    def test_a_trap_must_drain_the_channel(self):
        self.fails("sends FAULT=DRAIN", "tail>=last")
