"""Depth "deep": its probes on the fake driver, and real deep recordings."""

import itertools
import mmap
import platform
import stat

from support.deep import DeepCase
from support.harness import MIB, MS, PIPELINES, TRACES, Case
from support.probes import (
    CAPTURE,
    HASH,
    KERNEL,
    PAUSE,
    PROBE,
    TOUCHES,
    ProbedCase,
    capture_next_launch,
    pause,
)
from support.traces import CALL, DEVICE, PINNED, Program, read_records

BYTES, STEPS = 4 * MIB, 6
CODE = b"the program's secret code"


class Recording(DeepCase):
    def test_probes_change_no_result(self):
        for name in ["plain", "in-place", "mapped", "managed", "remaps"]:
            self.assertEqual(self.record(name), self.command(PIPELINES, name).stdout, name)

    def test_the_probes_own_copies_are_not_the_program_s(self):
        self.record("plain")
        report = self.report()
        self.assertEqual(report["totals"]["d2h"], {"count": STEPS, "bytes": STEPS * BYTES})
        self.assertTrue(all(row["site"] for row in report["transfers"]))

    def test_only_its_owner_may_read_a_deep_trace(self):
        self.record("plain")
        self.assertEqual(stat.S_IMODE((self.folder / "t.trace").stat().st_mode), 0o600)

    def test_run_is_deep_unless_told_otherwise(self):
        for options, is_deep in [([], True), (["--depth", "timeline"], False)]:
            self.memspy("run", "-o", "t.trace", *options, "--", PIPELINES, "pointers")
            self.assertEqual(b"memspy.deep" in (self.folder / "t.trace").read_bytes(), is_deep)

    def test_a_stripped_trace_has_the_same_report_and_no_code(self):
        self.record("same-input")
        self.memspy("strip", "t.trace", "s.trace")
        self.assertIn(CODE, (self.folder / "t.trace").read_bytes())
        self.assertNotIn(CODE, (self.folder / "s.trace").read_bytes())
        self.assertEqual(self.report("s.trace"), self.report("t.trace"))
        self.assert_noted(self.replay("s.trace"), "holds no kernels")
        self.assertIn("exists", self.refused("strip", "t.trace", "s.trace"))

    def test_a_bad_budget_is_refused(self):
        message = self.refused("record", "--max-capture", "lots", "--", PIPELINES, "plain")
        self.assertIn("such as 256M", message)


class Disturbance(ProbedCase):
    def test_no_probe_holds_a_thread_until_a_polling_kernel_gives_up(self):
        for name in ["polls_cpu", "polls_copy", "polls_kernels", "polls_managed"]:
            self.assertEqual(self.record_probed(name), "in time\n", name)

    def test_a_kernel_that_found_the_gpu_busy_is_captured_at_its_next_launch(self):
        self.record_probed("busy_at_first")
        busy = 7
        self.assertEqual([fields[1] for fields in self.recorded(CAPTURE, KERNEL)], [0, busy, 0])

    def test_no_probe_spoils_a_graph_capture(self):
        for _ in range(8):
            self.assertEqual(self.record_probed("captures_beside_probes"), "0\n")

    def test_probes_leave_no_stream_behind(self):
        self.assertEqual(self.record_probed("unloads"), "2\n")  # the program's own
        self.assertEqual([fields[1] for fields in self.recorded(CAPTURE, KERNEL)], [0] * 8)

    def test_accessed_bits_are_clear_only_in_watched_buffers_and_only_during_a_window(self):
        self.needs_touches()
        during, after, unwatched = map(float, self.record_probed("marks").split())
        self.assertLess(during, 0.1)
        self.assertGreater(after, 0.99)
        self.assertGreater(unwatched, 0.99)

    def test_the_time_for_setting_accessed_bits_counts_as_the_probe_s(self):
        self.needs_touches()
        first_ns, second_ns, end_ns = map(int, self.record_probed("reads_twice").split())
        pauses = [(start, start + length) for start, length in self.recorded(PROBE, PAUSE)]
        for earlier, later in itertools.pairwise(pauses):
            self.assertLessEqual(earlier[1], later[0])
        if first_ns < 3 * second_ns:
            self.skipTest("accessed bits cost little on this machine")
        self.assertTrue(any(start < end_ns < end for start, end in pauses))

    def test_the_first_copies_of_a_pipeline_are_not_held_up_for_a_hash(self):
        self.record_probed("pipeline")
        calls, hashed = 0, []
        for kind, fields in read_records(self.folder / "p.trace"):
            calls += kind == CALL
            hashed += [calls] if (kind, fields[0]) == (PROBE, HASH) else []
        self.assertEqual([20 - (calls - number) for number in hashed], [9, 10, 11, 16, 17])

    def test_nothing_is_known_of_memory_that_was_unmapped_or_replaced(self):
        self.needs_touches()
        for name in ["unmaps", "replaces"]:
            self.record_probed(name)
            _, _, _, touched, _, _, changed, *_ = self.recorded(PROBE, TOUCHES)[0]
            self.assertEqual((touched, changed), (0, 0), name)
            self.assertNotIn("which pages", "\n".join(self.replay("p.trace")["notes"]))


class Threads(ProbedCase):
    """The buffers have 16 MiB, and a worker reads half of each of its three downloads."""

    def setUp(self):
        super().setUp()
        self.needs_touches()

    def assert_windows(self, *expected_mib):
        expected = [[mib * MIB for mib in window] for window in expected_mib]
        self.assertEqual(self.touched_bytes(), expected)

    def test_an_idle_thread_s_window_blocks_no_other(self):
        self.record_probed("idles_in_window")
        self.assert_windows([], *[[8]] * 6)

    def test_a_thread_that_exits_leaves_its_buffers_to_others(self):
        self.record_probed("exits_in_window")
        self.assert_windows([4])

    def test_a_window_keeps_its_count_while_others_come_and_go(self):
        self.record_probed("nests_windows")
        self.assert_windows([4], [8], [8], [8])

    def test_clearing_the_whole_process_makes_other_windows_unknown(self):
        if self.record_probed("nests_locked") or platform.machine() != "x86_64":
            self.skipTest("this needs mlock, and an x86 CPU")
        self.assert_windows([], [8], [8], [8])
        self.assertNotIn("which pages", "\n".join(self.report("p.trace")["notes"]))


class Pages(ProbedCase):
    def setUp(self):
        super().setUp()
        self.needs_touches()

    def test_huge_pages_stay_whole_and_count_whole(self):
        before, after = map(int, self.record_probed("huge_pages").split())
        if before < 14 * MIB:
            self.skipTest("this kernel gave too few huge pages of 2 MiB")
        self.assertEqual(after, before)
        self.assertEqual(self.touched_bytes(), [[MIB], [2 * MIB], [0]])

    def test_a_page_that_the_buffer_only_begins_in_counts(self):
        self.record_probed("reads_first_word")
        self.assertEqual(self.touched_bytes(), [[mmap.PAGESIZE - 16]])

    def test_touches_of_hugetlbfs_are_unknown(self):
        if self.record_probed("hugetlbfs"):
            self.skipTest("this kernel has no hugetlbfs")
        self.assertEqual(self.touched_bytes()[-1], [])


class WaitingKernels(DeepCase):
    """Each program has a kernel of 50 ms, whose thread was held for a while after the launch."""

    def is_refused(self, memory, then, hold_ns=20 * MS, name="kernel"):
        program = Program()
        main = program.main
        flag, source = main.alloc(memory, MIB, flags=2), main.alloc(PINNED, MIB)
        main.upload(main.alloc(DEVICE, MIB), source, MIB)
        capture_next_launch(main)
        main.launch(50 * MS, flag, stream=0x50, name=name)
        pause(main, hold_ns)
        if then != "waits":
            main.now = max(main.now, program.stream_ends[0, 0x50] - 20_000)
        if then == "copies":
            main.upload(flag, source, 4, stream=0x60)
        if then == "launches":
            main.launch(5000, flag, stream=0x60)
        main.sync()
        notes = "\n".join(self.replay(self.write_trace(program))["notes"])
        return "may wait for the host" in notes or "would wait for other GPUs" in notes

    def test_a_kernel_that_talks_to_other_gpus_is_not_tried(self):
        self.assertTrue(self.is_refused(PINNED, "waits", name="_Z24ncclDevKernel_AllReduce"))

    def test_a_kernel_that_ends_right_after_the_program_acts_is_not_tried(self):
        for case in [(PINNED, "computes"), (DEVICE, "copies"), (DEVICE, "launches")]:
            self.assertTrue(self.is_refused(*case), case)

    def test_a_kernel_that_nothing_can_have_released_is_tried(self):
        for case in [(PINNED, "waits"), (DEVICE, "computes"), (PINNED, "computes", 51 * MS)]:
            self.assertFalse(self.is_refused(*case), case)


class RealRecordings(Case):
    def test_the_totals_are_the_program_s(self):
        totals = self.report(TRACES / "deep/sparse-pageable.trace")["totals"]
        self.assertEqual((totals["h2d"]["count"], totals["d2h"]["count"]), (100, 100))
        self.assertEqual(self.report(TRACES / "deep/reuse-mapped.trace")["transfers"], [])

    def test_a_program_that_mixes_accesses_keeps_its_totals(self):
        totals = self.report(TRACES / "deep/mixed-pageable.trace")["totals"]
        self.assertEqual(totals["h2d"], {"count": 200, "bytes": 100 * (96 + 8) * MIB})
