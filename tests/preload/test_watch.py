"""Depth watch, mostly with the smallest file, so that its ring and its history turn over often."""

import csv
import random
import signal
import struct
import subprocess
import time
from collections import Counter

from support.harness import BIN, KIB, LIB, LIBRARY, MEMSPY, MIB, SCENARIOS, TRACES, Case, calls, ids
from support.sources import line_of

WATCHED = BIN / "watched"
FROZEN = TRACES / "watch/trains.trace"
FROZEN_LINES = {
    "device": 26,
    "upload": 37,
    "wait": 40,
    "first holder": 94,
    "second holder": 95,
    "early failure": 96,
    "growth": 105,
}  # in watched.c when that was recorded
LIMIT = 256 * KIB
WATCH = {"MEMSPY_DEPTH": "watch"}
SMALL = WATCH | {"MEMSPY_MAX_TRACE": LIMIT, "FAKE_CUDA_DEVICE_BYTES": 1000 * MIB}
KINDS = ["device", "pinned", "managed"]
SCRATCH_BYTES = COPY_BYTES = 256


def line(marker):
    return line_of(f"{marker} */", "programs/watched.c")


def by_line(rows):
    return {row["site"]["line"]: row for row in rows}


def holders(peak):
    return [(holder["site"]["line"], holder["bytes"]) for holder in peak["holders"]]


class WholeRun(Case):
    def test_a_short_run_reads_as_at_depth_calls(self):
        done = self.preload(WATCHED, "trains", 100, MEMSPY_CUPTI="/nowhere", **WATCH)
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        watched = self.report()
        plain = self.report_on(WATCHED, "trains", 100, MEMSPY_OUTPUT="c", MEMSPY_DEPTH="calls")
        self.assertTrue(watched["complete"] and watched["watch"]["has_all_calls"])
        self.assertIsNone(plain["watch"])
        self.assertNotIn("cupti.version", watched["machine"])
        self.assertEqual(watched["totals"], plain["totals"])
        self.assertEqual(*[{k: v["count"] for k, v in calls(r).items()} for r in (watched, plain)])
        self.assertEqual(*[holders(r["memory"]["peaks"][0]) for r in (watched, plain)])
        self.assertEqual(watched["kernels"][0]["name"], plain["kernels"][0]["name"])
        self.assertIn(f"recorded {watched['watch']['calls']} CUDA calls", done.stderr)
        self.assertLessEqual((self.folder / "t.trace").stat().st_size, 64 * MIB)

    def test_totals_peak_failure_and_growth_outlive_the_ring(self):
        rounds = 30_000
        self.memspy("record", "-o", "t.trace", WATCHED, "trains", rounds, **SMALL)
        self.assertLessEqual((self.folder / "t.trace").stat().st_size, LIMIT)
        self.check_training(self.report(), rounds, line)

    def check_training(self, report, rounds, line):
        watch, (peak,) = report["watch"], report["memory"]["peaks"]
        self.assertLess(watch["latest_calls"], watch["calls"] / 50)
        self.assertEqual(watch["latest_calls"], sum(row["count"] for row in report["calls"]))
        self.assertEqual((watch["kernels"], watch["h2d_bytes"]), (6 * rounds, COPY_BYTES * rounds))
        for marker in ["upload", "wait", "device"]:
            self.assertEqual(by_line(watch["sites"])[line(marker)]["count"], rounds)
        self.assertEqual(peak["bytes"], 500 * MIB + SCRATCH_BYTES)
        expected = [(line("first holder"), 300 * MIB), (line("second holder"), 200 * MIB)]
        self.assertEqual(holders(peak)[:2], expected)
        (failure,) = report["memory"]["failures"]
        self.assertEqual(failure["site"]["line"], line("early failure"))
        self.assertEqual((failure["bytes"], failure["held_bytes"]), (4096 * MIB, peak["bytes"]))
        self.assertTrue(failure["recovered"])
        self.assertIsNotNone(failure["free_bytes"])
        buffers = by_line(report["buffers"])
        self.assertEqual(buffers[line("growth")]["never_freed"], 100)
        self.assertNotIn(line("first holder"), buffers)
        self.assertIn("allocation-churn", ids(report))
        self.assert_noted(report, "cover the whole run")

    def test_the_frozen_file(self):
        report = self.report(FROZEN)
        self.check_training(report, 50_000, FROZEN_LINES.get)
        (growth,) = report["watch"]["growth"]
        self.assertEqual(growth["site"]["line"], FROZEN_LINES["growth"])
        self.assert_near(growth["bytes_per_s"], 100 * MIB / report["watch"]["run_ns"] * 1e9, 0.3)
        text = self.memspy("report", FROZEN).stdout
        self.assert_fits_terminal(text)
        for words in ["those of the latest", "Over the whole run", "Time in calls, whole run"]:
            self.assertIn(words, " ".join(text.split()))

    def test_the_peak_of_mappings_and_pools_is_that_of_a_full_trace(self):
        for seed in range(4):
            with self.subTest(seed):
                words = [WATCHED, "maps", 2000, 1, seed]
                watched = self.report_on(*words, MEMSPY_OUTPUT=f"w{seed}", **SMALL)
                plain = self.report_on(*words, MEMSPY_OUTPUT=f"c{seed}", MEMSPY_DEPTH="calls")
                self.assertEqual(*[holders(r["memory"]["peaks"][0]) for r in (watched, plain)])
                self.assertTrue(watched["watch"]["has_peaks"])
                self.assertGreater(watched["watch"]["curve_period_ns"], 0)
                live = [sum(b["never_freed"] or 0 for b in r["buffers"]) for r in (watched, plain)]
                self.assertEqual(live, [13, 13])

    def test_steps_and_their_growth_are_found_without_the_lines_of_launches(self):
        self.preload(BIN / "hoard", "grows", **SMALL)
        (peak,) = self.report()["memory"]["peaks"]
        self.assertEqual(peak["growth"]["step_bytes"], 30 * MIB)

    def test_memory_stays_flat(self):
        short, long = (
            int(self.preload(WATCHED, "trains", n, MEMSPY_OUTPUT=n, **SMALL).stdout.split()[0])
            for n in (5000, 100_000)
        )
        self.assertLess(long - short, 1024)

    def test_a_full_history_says_what_it_lacks(self):
        done = self.preload(WATCHED, "hoards", 1000, **SMALL)
        report = self.report()
        watch, pinned = report["watch"], report["memory"]["peaks"][0]
        self.assertGreater(watch["lost_buffers"], 0)
        self.assertEqual(watch["lost_bytes"], 1000 * watch["lost_buffers"])
        self.assertGreaterEqual(pinned["bytes"] + watch["lost_bytes"], 1000 * 1000)
        self.assertFalse(watch["has_peaks"])
        self.assertEqual(by_line(watch["sites"])[line("device")]["count"], 1000)
        self.assert_noted(report, f"no room for {watch['lost_buffers']} buffers")
        self.assertIn(f"no room for {watch['lost_buffers']} buffers", done.stderr)

    def test_a_full_table_of_sites_keeps_the_totals_and_the_lines_of_buffers(self):
        report = self.report_on(WATCHED, "has_many_sites", 2000, **SMALL)
        watch = report["watch"]
        self.assertGreater(watch["calls_without_site"], 0)
        self.assertEqual(watch["h2d_bytes"], 2000 * COPY_BYTES)
        self.assertEqual(holders(report["memory"]["peaks"][0])[0], (line("device"), MIB))
        self.assert_noted(report, "no room for the sites")
        self.assertLessEqual((self.folder / "t.trace").stat().st_size, LIMIT)


class AtAnyMoment(Case):
    def start(self, trace, threads, seed):
        env = SMALL | {"LD_PRELOAD": LIBRARY, "MEMSPY_OUTPUT": trace}
        program = subprocess.Popen(
            [WATCHED, "churns", str(10**9), str(threads), str(seed)],
            cwd=self.folder,
            env=self.make_environment(env),
            stdout=subprocess.PIPE,
        )
        self.addCleanup(program.__exit__, None, None, None)
        self.addCleanup(program.kill)
        self.assertEqual(program.stdout.readline(), b"started\n")
        return program

    def live_buffers(self, trace):
        done = self.memspy("export", "--format", "csv", "--table", "buffers", "-o", "-", trace)
        rows = [row for row in csv.DictReader(done.stdout.splitlines()) if row["allocated_ns"]]
        live = Counter(
            (int(row["place"].split(":")[1]), int(row["bytes"]))
            for row in rows
            if not row["freed_ns"]
        )
        self.assertEqual(live.pop((line("scratch"), SCRATCH_BYTES)), 1)
        return live

    def test_a_kill_leaves_the_right_live_buffers(self):
        has_swept = False
        for seed in range(24):
            with self.subTest(seed):
                trace = f"{seed}.trace"
                program = self.start(trace, 1 + seed % 4, seed)
                time.sleep(random.Random(seed).uniform(0, 0.1))
                program.send_signal(signal.SIGKILL)
                program.wait()
                sure, possible = Counter(), Counter()
                for size, kind, is_busy, _ in struct.iter_unpack(
                    "4Q", (self.folder / "slots").read_bytes()
                ):
                    possible[line(KINDS[kind]), size] += size > 0
                    sure[line(KINDS[kind]), size] += size > 0 and not is_busy
                live = self.live_buffers(trace)
                self.assertEqual((sure - live, live - possible), (Counter(), Counter()))
                has_swept = has_swept or self.report(trace)["watch"]["curve_period_ns"] > 0
        self.assertTrue(has_swept)

    def test_a_running_program_can_be_read(self):
        """Each thread has 12 slots, so a free that the reader missed would soon show."""
        self.start("t.trace", 2, 1)
        counts = []
        for _ in range(15):
            self.assertLessEqual(sum(self.live_buffers("t.trace").values()), 24)
            report = self.report()
            self.assertFalse(report["complete"])
            for peak in report["memory"]["peaks"]:
                self.assertLessEqual(sum(holder["count"] for holder in peak["holders"]), 25)
            counts.append(report["watch"]["calls"])
        self.assertEqual(counts, sorted(counts))
        self.assertGreater(counts[-1], counts[0])


class BesideTheProgram(Case):
    def test_scenarios_run_and_count_as_at_depth_calls(self):
        for name in [
            "round_trip",
            "threads",
            "keeps_errno",
            "captures",
            "pitched",
            "resets",
            "uses_two_gpus",
            "forks",
            "reuses_descriptors",
            "reuses_kernel_handle",
        ]:
            program = BIN / "tools" if name in ("resets", "uses_two_gpus") else SCENARIOS
            with self.subTest(name):
                plain, watched = (
                    self.preload(program, name, MEMSPY_DEPTH=depth, MEMSPY_OUTPUT=name + depth)
                    for depth in ("calls", "watch")
                )
                self.assertEqual(watched.stdout, plain.stdout)
                plain, watched = self.report(name + "calls"), self.report(name + "watch")
                self.assertEqual(watched["totals"], plain["totals"])
                self.assertEqual(watched["threads"], plain["threads"])
                self.assertEqual(watched["watch"]["kernels"], plain["totals"]["kernels"])
                live = [sum(b["never_freed"] or 0 for b in r["buffers"]) for r in (watched, plain)]
                self.assertEqual(*live)

    def test_after_any_abrupt_end_every_call_is_counted(self):
        for ending in [signal.SIGSEGV, signal.SIGABRT, 0, -1]:  # the last two are _exit and exec
            with self.subTest(ending):
                env = SMALL | {"ENDING": int(ending), "MEMSPY_OUTPUT": f"end{ending}"}
                self.preload(SCENARIOS, "ends_abruptly", status=-max(ending, 0), **env)
                report = self.report(f"end{ending}")
                self.assertEqual((report["complete"], report["watch"]["kernels"]), (False, 5007))

    def test_every_hook_fails_as_it_would_alone(self):
        (self.folder / "libcuda.so.1").symlink_to(LIB / "libecho.so")
        done = self.preload(BIN / "routes", "dlsym", LD_LIBRARY_PATH=self.folder, **WATCH)
        self.assertEqual(sum(row["failed"] for row in self.report()["calls"]), int(done.stdout) - 1)

    def test_a_child_s_launches_are_not_recorded(self):
        report = self.report_on(WATCHED, "forks_and_launches", 1000, **SMALL)
        self.assertEqual(report["watch"]["kernels"], 12)

    def test_launches_with_attributes_are_counted_and_bad_ones_left_to_the_driver(self):
        report = self.report_on(WATCHED, "launches_with_attributes", 10, **SMALL)
        self.assertEqual(report["watch"]["kernels"], 30)

    def test_with_boost(self):
        env = SMALL | {"MEMSPY_BOOST": 1}
        self.assertEqual(self.preload(SCENARIOS, "round_trip", **env).stdout, "7\n")
        watch = self.report()["watch"]
        self.assertEqual((watch["kernels"], watch["h2d_bytes"]), (1, MIB))

    def test_a_full_disk_leaves_the_program_unrecorded(self):
        done = self.preload(
            SCENARIOS, "round_trip", LD_PRELOAD=f"{LIBRARY} {LIB}/libfull.so", **WATCH
        )
        self.assertEqual(done.stdout, "7\n")
        self.assertIn("No space left on device. The program runs unrecorded", done.stderr)

    def test_a_file_that_stops_growing_costs_only_sites(self):
        """The shell's limit is in blocks of 512 bytes. It leaves a little after the tables."""
        script = f'ulimit -f {212 * 2}; exec "$0" has_many_sites 500'
        report = self.report_on("sh", "-c", script, WATCHED, **SMALL)
        self.assertTrue(report["complete"])
        self.assertEqual(report["watch"]["h2d_bytes"], 500 * COPY_BYTES)
        self.assertEqual(report["memory"]["peaks"][0]["bytes"], MIB + SCRATCH_BYTES)
        self.assert_noted(report, "no room for the sites")


class Commands(Case):
    def test_those_that_need_more_refuse_and_name_the_depth(self):
        for words in [
            ["replay", "--machine", "h100", FROZEN],
            ["strip", FROZEN, "s.trace"],
            ["run", "--depth", "watch", SCENARIOS, "round_trip"],
            ["record", "--depth", "watch", "--delay", "1", SCENARIOS, "round_trip"],
        ]:
            with self.subTest(words[0]):
                self.assertRegex(self.refused(*words), 'depth "?watch')

    def test_check_passes_no_rule_on_the_latest_calls_alone(self):
        result = self.json_of("check", "--fail-on", "idle-sync", FROZEN, status=1)
        self.assertEqual(result["traces"][0]["rules"][0]["outcome"], "unknown")

    def test_check_judges_memory_over_the_whole_run(self):
        self.memspy("check", "--max-peak", "501M", "--max-growth", "1M", "--fail-on-oom", FROZEN)
        self.assertIn(
            "500 MiB", self.memspy("check", "--max-peak", "499M", FROZEN, status=1).stdout
        )
        self.preload(WATCHED, "has_many_sites", 1, MEMSPY_OUTPUT="few", **SMALL)
        self.memspy("check", "--max-peak", "1G", "few")
        self.preload(WATCHED, "hoards", 1000, **SMALL)
        self.assertIn(
            "no room", self.memspy("check", "--max-peak", "1G", "t.trace", status=1).stdout
        )

    def test_exports_the_page_and_a_job(self):
        for name in ["perfetto", "sqlite"]:
            self.memspy("export", "--format", name, "-o", name, FROZEN)
        self.memspy("report", "--html", "page.html", FROZEN)
        self.assertIn("cover the whole run", (self.folder / "page.html").read_text())
        (self.folder / "job").mkdir()
        both = '"$0" trains 2000; "$0" trains 2000'
        self.memspy("record", "-o", "job", "--", "sh", "-c", both, WATCHED, **SMALL)
        job = self.report("job")
        self.assertEqual(len(job["processes"]), 2)
        self.assert_noted(job, "latest calls")

    def test_a_damaged_file_is_read_or_refused(self):
        whole, rng = FROZEN.read_bytes(), random.Random(1)
        for size in [100, 2000, 100_000]:
            (self.folder / "d.trace").write_bytes(whole[:size])
            self.assertIn("cut off", self.refused("report", "d.trace"))
        statuses = set()
        for attempt in range(60):
            damaged = bytearray(whole)
            at = 1024 + attempt * 4 if attempt < 36 else rng.randrange(4096, len(whole))
            damaged[at : at + 4] = rng.randbytes(4)
            (self.folder / "d.trace").write_bytes(damaged)
            statuses.add(self.command(MEMSPY, "report", "d.trace", status=None).returncode)
        self.assertEqual(statuses, {0, 2})
