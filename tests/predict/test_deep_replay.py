"""Replay of deep recordings: trials of the program's own kernels, and what the probes add."""

import hashlib
import json
import os

from support.deep import DeepCase
from support.harness import CPU_CLOCK, MIB
from support.machines import machine


class Trials(DeepCase):
    def test_a_kernel_that_matches_is_trusted(self):
        self.record("plain")
        self.assertNotIn("a stand-in guesses", "\n".join(self.replay("t.trace")["notes"]))

    def test_a_kernel_that_misbehaves_gets_a_stand_in(self):
        self.record("plain")
        flaws = {"crash": "crashed its trial", "hang": "time limit", "slow": "differed from"}
        for flaw, reason in flaws.items():
            result = self.replay("t.trace", FAKE_CUDA_KERNEL=flaw)
            self.assert_noted(result, reason)
            self.assertIn("predicted_ns", result["modes"]["mapped"])

    def test_some_kernels_are_never_tried(self):
        cases = [
            (["pointers"], "its buffers hold pointers"),
            (["endless,checks"], "may wait for the host"),
            (["plain", "--max-capture", "0"], "over the budget"),
        ]
        for words, reason in cases:
            self.record(*words)
            self.assert_noted(self.replay("t.trace", FAKE_CUDA_KERNEL="crash"), reason)

    def test_a_simulation_runs_no_code(self):
        self.record("plain")
        result = self.replay("--machine", "h100", "t.trace", FAKE_CUDA_KERNEL="crash")
        self.assertNotIn("crashed", "\n".join(result["notes"]))


class CachedTrials(DeepCase):
    """A kernel that is run again crashes, so a trusted one has come from the cache."""

    def setUp(self):
        super().setUp()
        self.record("plain")
        self.cache = self.folder / "cache/memspy/trials"

    def notes(self, *words, **env):
        env = {"FAKE_CUDA_KERNEL": "crash"} | env
        return "\n".join(self.replay(*words, "t.trace", **env)["notes"])

    def simulate_on(self, gpu):
        return self.replay("--machine", self.write_json("m.json", machine(gpu)), "t.trace")

    def test_a_later_replay_runs_only_what_it_has_no_trusted_results_for(self):
        self.assertIn("differed from", self.notes(FAKE_CUDA_KERNEL="slow"))
        self.assertNotIn("earlier replay", "\n".join(self.replay("t.trace")["notes"]))
        notes = self.notes()
        self.assertIn("An earlier replay on this kind of GPU (Fake GPU) measured 1 kernel", notes)
        self.assertNotIn("a stand-in guesses", notes)
        self.assertIn("crashed its trial", self.notes("--max-managed", "0"))
        self.record("plain")
        self.assertIn("crashed its trial", self.notes())

    def test_a_simulation_of_the_same_kind_of_gpu_uses_them(self):
        before, other = self.simulate_on("Fake GPU"), self.simulate_on("Other GPU")
        self.replay("t.trace", **CPU_CLOCK)
        after = self.simulate_on("Fake GPU")
        self.assert_noted(after, "An earlier replay")
        widths = [
            each["modes"]["mapped"]["high_ns"] - each["modes"]["mapped"]["low_ns"]
            for each in (before, after)
        ]
        self.assertLess(widths[1], widths[0])
        self.assertEqual(self.simulate_on("Other GPU"), other)

    def test_a_damaged_or_foreign_file_is_ignored_and_replaced(self):
        before = self.simulate_on("Fake GPU")
        self.replay("t.trace")
        (path,) = self.cache.iterdir()
        good = json.loads(path.read_text())

        def with_kernel(signs, **fields):
            kernels = [good["kernels"][0] | fields]
            text = json.dumps(kernels, sort_keys=True, separators=(",", ":"))
            checksum = {"checksum": hashlib.sha256(text.encode()).hexdigest()} if signs else {}
            return json.dumps(good | {"kernels": kernels} | checksum)

        times = dict.fromkeys(["device_ns", "all_mapped_ns", "matching_ns", "faulting_ns"], 1.0)
        cases = [
            (path.read_text()[:-9], "it is damaged"),
            ("[]", "is not memspy's"),
            (json.dumps(good | {"version": 2}), "another version"),
            (json.dumps(good | {"gpu": "Fake-GPU"}), "another trace or GPU"),
            (json.dumps(good | {"trace": "0"}), "another trace or GPU"),
            (with_kernel(False, device_ns=1.0), "it is damaged"),
            (with_kernel(True, pointers=[], **times), "does not fit the trace"),
        ]
        for text, reason in cases:
            path.write_text(text)
            result = self.simulate_on("Fake GPU")
            self.assert_noted(result, reason)
            self.assertEqual(result["modes"], before["modes"], reason)
        self.assert_noted(self.replay("t.trace"), "were ignored")
        self.assertIn("An earlier replay", self.notes())

    def test_the_oldest_files_make_room(self):
        self.cache.mkdir(parents=True)
        for age in range(200):
            (self.cache / f"{age}.json").touch()
            os.utime(self.cache / f"{age}.json", (0, 1000 - age))
        self.replay("t.trace")
        self.assertEqual(len(list(self.cache.iterdir())), 200)
        self.assertFalse((self.cache / "199.json").exists())


class Modes(DeepCase):
    def record_quickest(self, name):
        """Keeps the one of several recordings that other processes held up least."""
        recordings = []
        for _ in range(5):
            self.record(name)
            recordings.append((self.report()["run_ns"], (self.folder / "t.trace").read_bytes()))
        (self.folder / "t.trace").write_bytes(min(recordings)[1])

    def test_copies_that_hold_different_live_data_are_not_merged(self):
        self.needs_touches()
        cases = {
            "same-input,in-place": "an upload restores what a kernel has overwritten",
            "in-place,checks": "the CPU reads its own copy",
        }
        for name, reason in cases.items():
            self.record(name)
            result = self.replay("t.trace")
            self.assert_noted(result, reason)
            self.assertIn("unavailable", result["modes"]["mapped"])

    def test_a_write_to_one_part_of_an_allocation_leaves_the_rest_as_it_was(self):
        self.needs_touches()
        self.record("halves")
        result = self.replay("t.trace")
        self.assertNotIn("a stand-in guesses", "\n".join(result["notes"]))
        self.assertIn("predicted_ns", result["modes"]["mapped"])

    def test_scattered_writes_each_take_a_fault(self):
        def faults_ns(name):
            self.record(name)
            result = self.replay("--machine", "h100", "t.trace")
            return result["modes"]["managed"]["spent"]["faults_ns"]

        self.needs_touches()
        none, some, whole = map(faults_ns, ["same-input", "patches", "plain"])
        # 16 pages of 1,024 are written. Apart, they move a quarter of the buffer.
        self.assertGreater(some - none, 0.1 * (whole - none))

    def test_each_buffer_gets_the_mode_that_suits_it(self):
        self.record_quickest("mixes")
        words = ["--max-managed", "0", "t.trace"]  # the fake's managed memory costs nothing
        mix = self.replay(*words, **CPU_CLOCK)["by_buffer"]
        mapped = [row["bytes"] for row in mix["changes"] if row["mode"] == "mapped"]
        self.assertEqual(mapped, [4 * MIB])
        self.assertLess(mix["time"]["predicted_ns"], mix["single_time"]["predicted_ns"])
        text = self.memspy("replay", *words, **CPU_CLOCK).stdout
        # Mapping the table and uploading less of it save the same copies, so either may win.
        changes = "Mix memory modes|Use mapped memory for these buffers only|Upload only what"
        self.assertRegex(text, rf"\n1\. ({changes}).*\n +pipelines\.c:\d+ \(4 MiB\)")

    def test_a_program_without_copies_is_compared_with_those_that_copy(self):
        for mode in ["mapped", "managed"]:
            self.record(mode)
            result = self.replay("t.trace")
            self.assertEqual(result["recorded_mode"], mode)
            self.assertGreater(result["modes"]["pinned"]["spent"]["transfers_ns"], 0)
