"""The library and the replay on a real GPU. Without a GPU, every test is skipped."""

import ctypes
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import unittest

from support.harness import BIN, MEMSPY, MIB, MS, TESTS, Case, all_findings, calls, ids, run_tests
from support.plans import HazardTests, PlanCase
from support.sources import hook_rows, line_of
from support.staging import StageCase, StageTests

FRAMEWORKS = TESTS / "gpu/frameworks.py"
WORKLOADS, TWINS = BIN / "workloads", BIN / "twins"
WHEELS = os.environ.get("MEMSPY_TEST_WHEELS", "")
CU_INIT = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
HAS_GPU = subprocess.call([sys.executable, "-c", CU_INIT], stderr=subprocess.DEVNULL) == 0


@unittest.skipUnless(HAS_GPU, "there is no NVIDIA GPU")
class GpuCase(Case):
    environment = {}  # noqa: RUF012 (the real driver, and not the fake one)


class OnTheGpu(GpuCase):
    def record(self, *command, trace="t.trace"):
        return self.memspy("record", "-o", trace, "--", *command).stdout

    def assert_totals(self, printed, trace="t.trace"):
        report, expected = self.report(trace), json.loads(printed)
        self.assertEqual({key: report["totals"][key] for key in expected}, expected)
        self.assertEqual((report["complete"], report["dropped_records"]), (True, 0))
        return report

    def test_each_row_is_the_function_that_the_driver_gives_for_its_version(self):
        cuda, newest = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
        cuda.cuDriverGetVersion(ctypes.byref(newest))
        for name, suffix, version, variant, _ in hook_rows():
            cases = [(name + suffix, int(version), 1)]
            if variant != "none":
                cases.append((f"{name}{suffix}_{variant}", max(int(version), 7000), 2))
            for symbol, asked, flags in cases if int(version) <= newest.value else []:
                found = ctypes.c_void_p()
                cuda.cuGetProcAddress_v2(name.encode(), ctypes.byref(found), asked, flags, None)
                exported = ctypes.cast(getattr(cuda, symbol), ctypes.c_void_p)
                self.assertEqual(found.value, exported.value, symbol)

    def test_waits_are_kept_where_other_calls_order_the_work(self):
        followed = ["events", "named_context"]
        hidden = ["values", "batch", "shared_memory", "context_events", "green_context"]
        for way in [*followed, *hidden, "second_context"]:
            with self.subTest(way):
                self.record(BIN / "ordering", way, trace=way)
                found = [row["id"] for row in all_findings(self.report(way))]
                self.assertEqual("idle-sync" in found, way in followed)

    def test_the_runtime_linked_in_each_way(self):
        for way in ["static", "shared", "per-thread"]:
            for depth in ["timeline", "calls"]:
                with self.subTest(way=way, depth=depth):
                    trace = f"{way}-{depth}"
                    env = {"MEMSPY_OUTPUT": trace, "MEMSPY_DEPTH": depth}
                    done = self.preload(BIN / f"tour-{way}", **env)
                    report = self.report(trace)
                    (note,) = report["notes"]
                    self.assertEqual("faults of managed memory" in note, depth == "timeline")
                    self.assertEqual(calls(report)["cudaMemcpy3D"]["count"], 1)
                    symbols = [row for row in report["buffers"] if row["mode"] == "device-symbol"]
                    self.assertEqual([row["bytes"] for row in symbols], [1024])
                    for row in report["transfers"] + report["kernels"]:
                        self.assertTrue(row["site"]["file"].endswith("tour.cu"), row)
                    if depth == "timeline":
                        self.assert_totals(done.stdout, trace)
                    else:  # without CUPTI, the three kernels of the graph are not seen
                        self.assertEqual(report["totals"]["kernels"], 10)

    def test_depth_watch_sees_what_depth_calls_does(self):
        plain, watched = (
            self.report_on(BIN / "tour-static", MEMSPY_OUTPUT=depth, MEMSPY_DEPTH=depth)
            for depth in ("calls", "watch")
        )
        self.assertEqual(watched["totals"], plain["totals"])
        self.assertEqual(*[{row["name"] for row in r["kernels"]} for r in (watched, plain)])
        self.assertEqual(*[[p["bytes"] for p in r["memory"]["peaks"]] for r in (watched, plain)])
        self.assertNotIn("cupti.version", watched["machine"])

    def test_the_runtime_through_dlopen(self):
        printed = self.record(BIN / "host", BIN / "tour.so")
        self.assert_totals(printed)
        self.assertIn("predicted_ns", self.replay("t.trace")["modes"]["managed"])

    @unittest.skipUnless(WHEELS, "MEMSPY_TEST_WHEELS names no folder of NVIDIA's wheels")
    def test_older_runtimes_with_their_own_cupti(self):
        for number, folder in enumerate(WHEELS.split()):
            with self.subTest(folder):
                trace = f"{number}.trace"
                script = TESTS / "gpu/runtime_wheel.py"
                report = self.assert_totals(
                    self.record(sys.executable, script, folder, trace=trace), trace
                )
                self.assertLess(int(report["machine"]["cupti.version"]), 130000)
                for row in report["transfers"] + report["kernels"]:
                    self.assertGreater(row["gpu_ns"], 0)
                    self.assertTrue(row["site"]["file"].endswith(".py"), row)
                self.assertGreater(self.replay(trace)["modes"]["pinned"]["predicted_ns"], 0)

    def test_the_driver_api(self):
        report = self.assert_totals(self.record(sys.executable, TESTS / "gpu/driver_api.py"))
        self.assertEqual(report["buffers"][0]["mode"], "device-virtual")
        self.assertEqual({tuple(row["buffers"]) for row in report["kernels"]}, {(0,)})

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_pytorch_computes_the_same(self):
        command = [sys.executable, TESTS / "gpu/train.py"]
        self.assertEqual(self.record(*command), self.command(*command).stdout)
        self.assertEqual(self.report()["totals"]["d2h"], {"count": 96, "bytes": 384})

    def test_a_delayed_recording_has_timings(self):
        limits = {"MEMSPY_DELAY": 1, "MEMSPY_DURATION": 0.3}
        report = self.report_on(BIN / "storm", 500_000, **limits)
        (row,) = report["kernels"]
        self.assertEqual(row["count"], calls(report)["cudaLaunchKernel"]["count"])
        self.assertGreater(row["gpu_ns"], 500 * row["count"])

    def test_timings_survive_sigkill(self):
        script = f"{BIN}/storm 10000000 & sleep 2.5; kill -9 $!; wait"
        self.record("sh", "-c", script)
        report = self.report()
        self.assertFalse(report["complete"])
        self.assertGreater(report["overlap"]["kernel_ns"], 10 * MS)

    def test_overlap_and_waiting(self):
        for mode, least, most in [("pinned", 0.8, 1), ("pageable", 0, 0.05)]:
            self.record(WORKLOADS, "pipeline", mode, trace=mode)
            overlap = self.report(mode)["overlap"]
            self.assertTrue(least <= overlap["overlapped_ns"] / overlap["possible_ns"] <= most)
        self.record(WORKLOADS, "bursts", "pinned")
        report = self.report()
        (row,) = [r for r in report["blocked"]["sites"] if "download" in r["site"]["function"]]
        self.assert_near(row["wait_ns"], report["overlap"]["kernel_ns"], 0.05)

    def test_the_advice_makes_the_program_faster(self):
        def measure(mode):
            runs = [self.command(WORKLOADS, "pipeline", mode).stdout.split() for _ in range(3)]
            return statistics.median(float(run[2]) * MS for run in runs), runs[0][3]

        checksum = self.record(WORKLOADS, "pipeline", "pageable").split()[3]
        started = time.monotonic()
        result = self.replay("t.trace")
        self.assertLess(time.monotonic() - started, 15)
        chosen = result["recommendation"]["mode"]
        (before_ns, expected), (after_ns, _) = measure("pageable"), measure(chosen)
        self.assertEqual(checksum, expected)
        self.assertLess(after_ns, 0.8 * before_ns)
        self.assert_near(result["modes"][chosen]["predicted_ns"], after_ns, 0.3)

    def test_the_tutorial_as_it_is_written(self):
        manual = TESTS.parent / "doc"
        shutil.copy(manual / "example.cu", self.folder)
        steps = re.findall(r"```sh\n(.*?)```", (manual / "tutorial.md").read_text(), re.DOTALL)
        path = f"{MEMSPY.parent}:{os.environ['PATH']}"
        said = [self.command("sh", "-ec", step, PATH=path).stdout for step in steps]
        print(*said, sep="\n")
        self.assertEqual(len(set(re.findall(r"example: checksum (\w+)", "".join(said)))), 1)
        self.assertIn("Copies do not overlap kernels", said[1])
        self.assertRegex(said[2], r"1\. (Page-lock the host buffers|Use \S+ memory)")
        self.assertTrue((self.folder / "report.html").exists())
        self.assertTrue((self.folder / "memspy.example.plan").exists())
        self.assertRegex(said[4], r"(?s)gone\n +pageable-async-copy.*example.cu:48")
        self.command("sh", "-ec", steps[5].replace("after", "before"), PATH=path, status=1)

    def test_the_real_kernels_tell_two_patterns_apart(self):
        for name, wins in [("sparse", True), ("reuse", False)]:
            command = [WORKLOADS, name, "pageable"]
            printed = self.memspy("record", "--depth", "deep", "-o", name, "--", *command).stdout
            self.assertEqual(printed.split()[3], self.command(*command).stdout.split()[3])
            self.assertTrue(all(row["site"] for row in self.report(name)["transfers"]))
            modes = self.replay(name)["modes"]
            self.assertEqual(modes["mapped"]["high_ns"] < modes["pinned"]["low_ns"], wins, name)

    def test_a_simulation_uses_the_trials_of_a_replay(self):
        self.memspy(
            "record", "--depth", "deep", "-o", "t.trace", "--", WORKLOADS, "reuse", "pageable"
        )
        self.replay("t.trace")
        self.json_of("calibrate", "--seconds", "4")
        for words in [[], ["--machine", "recorded"]]:
            result = self.replay(*words, "t.trace")
            self.assert_noted(result, "An earlier replay on this kind of GPU")
            self.assertLess(
                result["modes"]["pinned"]["high_ns"], result["modes"]["mapped"]["low_ns"]
            )

    def test_no_probe_spoils_another_threads_graph_capture(self):
        command = [BIN / "awkward", "graph"]
        expected = self.command(*command).stdout.splitlines()[0]
        for run in range(10):
            printed = self.memspy("record", "--depth", "deep", "-o", run, "--", *command).stdout
            self.assertEqual(printed.splitlines()[0], expected)

    def test_touches_of_page_locked_memory_are_counted(self):
        for mode in ["pinned", "registered", "mapped"]:
            self.memspy("record", "--depth", "deep", "-o", mode, "--", WORKLOADS, "sparse", mode)
            self.assertNotIn("which pages", "\n".join(self.report(mode)["notes"]), mode)

    def test_faults_are_counted_by_buffer(self):
        self.record(TWINS, "ping-pong", "faulty", 20)
        report = self.report()
        (row,) = report["paging"]
        self.assertEqual(ids(report), ["managed-ping-pong"])
        for side in ("cpu", "gpu"):
            self.assert_near(row[side]["migrated_bytes"], 12 * (8 << 20), 0.1)

    def test_a_calibration_prices_reports_and_simulations(self):
        result = self.json_of("calibrate", "--seconds", "4")
        self.assertRegex(result["profile"]["facts"]["gpu_clock"], r"^\d{3,4} MHz$")
        self.record(WORKLOADS, "pipeline", "pageable")
        report, simulated = self.report(), self.replay("--machine", "recorded", "t.trace")
        self.assertFalse(report["savings"]["profile"]["bundled"])
        self.assertGreater(report["savings"]["saving_ns"], report["run_ns"] / 2)
        self.assertTrue(simulated["recommendation"]["is_change"])


class VerdictsOnTheGpu(GpuCase):
    """The programs of cases/, whose real fixes are known."""

    def verdict(self, name):
        done = self.memspy("run", "--json", "-o", "t.trace", "--", BIN / "cases", name, "faulty")
        return json.loads(done.stdout)["verdict"]

    def test_the_first_change_is_the_real_fix(self):
        fixes = {
            "first-touch": "allocate (it|the destination) once",
            "shared-stream": "cudaStreamPerThread",
            "mapped-weights": "cudaMalloc.*Upload once",
        }
        for name, fix in fixes.items():
            with self.subTest(name):
                self.assertRegex(self.verdict(name)["actions"][0]["change"], fix)
                (self.folder / "t.trace").unlink()

    def test_the_lives_of_pageable_buffers_are_seen_and_replayed(self):
        programs = [([BIN / "cases", "first-touch", "faulty"], 5), ([BIN / "awkward", "pool"], 1)]
        for command, lives in programs:
            with self.subTest(command):
                self.setUp()
                self.memspy("record", "-o", "t.trace", "--", *command)
                report = self.report()
                large = [row for row in report["buffers"] if row["bytes"] >= MIB]
                counts = [row["count"] for row in large if row["mode"] == "pageable"]
                self.assertEqual(counts, [lives])
                replayed_ns = self.replay("t.trace")["as_recorded"]["unanchored_ns"]
                self.assert_near(replayed_ns, report["run_ns"], 0.15)

    def first_finding(self, *command):
        self.memspy("record", "--depth", "deep", "-o", "d.trace", "--", *command)
        first = self.report("d.trace")["verdict"]["actions"][0]
        (self.folder / "d.trace").unlink()
        return first["id"]

    def test_the_probes_show_wasted_transfers(self):
        findings = {
            "host-zeros": "zero-upload",
            "round-trip": "copy-through-host",
            "single-staging": "single-staging-buffer",
        }
        for name, finding in findings.items():
            self.assertEqual(self.first_finding(BIN / "reports", name, "faulty"), finding)

    @unittest.skipUnless(importlib.util.find_spec("jax"), "needs JAX")
    def test_samples_show_batches_that_come_back(self):
        found = self.first_finding(sys.executable, TESTS / "cases/jaxloop.py")
        self.assertEqual(found, "repeated-batches")

    def test_a_mapped_file_is_not_to_be_registered(self):
        verdict = self.verdict("mapped-file")
        self.assertEqual((verdict["actions"], verdict["mode"]), ([], "pageable"))
        self.assertIn("mapped file", verdict["withheld"]["change"])

    def test_a_copy_that_repacks_rows_is_not_to_be_dropped(self):
        self.assertNotIn("drop the cop", str(self.verdict("narrow-rows")["actions"]))


class MemoryOnTheGpu(GpuCase):
    def record(self, script):
        printed = self.memspy("record", "-o", "t.trace", "--", sys.executable, TESTS / script)
        return printed.stdout, self.report()

    def test_known_and_unexplained_memory_follow_nvidia_smi(self):
        printed, report = self.record("gpu/holdings.py")
        (peak,), (pool,) = report["memory"]["peaks"], report["memory"]["pools"]
        self.assertEqual((peak["bytes"], pool["used_bytes"]), (5 << 30, 1 << 30))
        used = peak["bytes"] + peak["pool_spare_bytes"] + peak["unexplained_bytes"]
        self.assert_near(used, int(printed), 0.02)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_running_out_leads_the_first_screen(self):
        done = self.memspy("run", "--", sys.executable, TESTS / "cases/oom.py", status=1)
        self.assertRegex(
            done.stdout,
            r"(?s)oom.py ran out of memory on GPU 0.*It asked for \d+ MiB; .* was free"
            r".*grew by [\d.]+ GiB a step.*GiB\* oom.py:\d+  out = model",
        )

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_the_peak_is_what_pytorch_reserved(self):
        printed, report = self.record("cases/peak.py")
        peak = report["memory"]["peaks"][0]
        self.assert_near(peak["bytes"], int(printed.split()[-1]), 0.02)
        line = line_of("the peak, two 16 GiB tensors", TESTS / "cases/peak.py")
        self.assertEqual(peak["holders"][0]["site"]["line"], line)

    @unittest.skipUnless(importlib.util.find_spec("torchvision"), "needs torchvision")
    def test_a_healthy_loop_does_not_grow(self):
        _, report = self.record("cases/train_fixed.py")
        self.assertEqual({peak["growth"]["step_bytes"] for peak in report["memory"]["peaks"]}, {0})
        self.assertNotIn("leak", [finding["id"] for finding in all_findings(report)])


class WordingsOnTheGpu(GpuCase):
    """Each wording, applied as written, keeps the result and saves time."""

    def check_pairs(self, *command):
        done = self.command(*command, status=None)
        rows = [json.loads(line) for line in done.stdout.splitlines()]
        self.assertTrue(rows, done.stderr)
        for row in rows:
            with self.subTest(row["pair"]):
                self.assertNotIn("error", row, done.stderr)
                self.assertTrue(row["same_result"])
                self.assertLess(row["mended_ns"], 0.95 * row["faulty_ns"])
        self.assertEqual(done.returncode, 0, done.stderr)

    def check_library(self, name, *flags):
        """Builds the program with the library, or else takes one that was put in BIN."""
        variable, program = f"MEMSPY_TEST_{name.upper()}", BIN / name
        if prefixes := os.environ.get(variable):
            program = self.folder / name
            command = ["nvcc", "-O2", "-std=c++20", "-arch=native", "-o", program]
            for prefix in map(os.path.abspath, prefixes.split(":")):
                command += [f"-I{prefix}/include/{part}" for part in ("", "rapids", "opencv4")]
                command += [f"-L{prefix}/lib,{prefix}/lib64"]
                command += [f"-Xlinker=-rpath={prefix}/lib:{prefix}/lib64"]
            self.command(*command, TESTS / f"wordings/{name}.cu", *flags)
        elif not program.exists():
            self.skipTest(f"needs the library's prefix in {variable}")
        self.check_pairs(program)

    def check_script(self, package, script):
        if not importlib.util.find_spec(package):
            self.skipTest(f"needs {package}")
        self.check_pairs(sys.executable, "-B", TESTS / "wordings" / script)

    def test_pytorch(self):
        self.check_script("torch", "pytorch.py")

    def test_cupy(self):
        self.check_script("cupy", "cupy_arrays.py")

    def test_jax(self):
        self.check_script("jax", "jax_arrays.py")

    def test_numba(self):
        self.check_script("numba", "numba_arrays.py")

    def test_thrust(self):
        self.check_pairs(BIN / "thrust")

    def test_runtime(self):
        self.check_pairs(BIN / "runtime")

    def test_driver(self):
        self.check_pairs(BIN / "driver")

    def test_kokkos(self):
        options = ["--extended-lambda", "--expt-relaxed-constexpr"]
        self.check_library("kokkos", *options, "-lkokkoscore", "-lcuda")

    def test_opencv(self):
        self.check_library("opencv", "-lopencv_core", "-lz")

    def test_rmm(self):
        self.check_library("rmm", "-lrmm", "-lrapids_logger")


class FrameworksOnTheGpu(GpuCase):
    def test_results_are_the_same_and_sites_are_python_lines(self):
        modules = {"pytorch": "torch", "jax": "jax", "cupy": "cupy", "numba": "numba"}
        missing = [name for name in modules if not importlib.util.find_spec(modules[name])]
        for name in (name for name in modules if name not in missing):
            with self.subTest(name):
                command = [sys.executable, FRAMEWORKS, name]
                done = self.preload(*command, MEMSPY_OUTPUT=name)
                self.assertEqual(done.stdout, self.command(*command).stdout)
                sites = [row["site"] for row in self.report(name)["transfers"] if row["site"]]
                places = {(site["file"], site["line"]) for site in sites}
                self.assertIn((str(FRAMEWORKS), line_of(name, FRAMEWORKS)), places)
        if missing:
            self.skipTest(f"needs {missing}")

    @unittest.skipUnless(importlib.util.find_spec("torchvision"), "needs torchvision")
    def test_torch_profiler_gets_all_its_events(self):
        steps = [sys.executable, TESTS / "gpu/steps.py", "profiled"]
        command = ["sh", "-c", 'echo 64 224 | "$@"', "sh", *steps]
        events = self.command(*command).stdout.split()[-1]
        self.assertGreater(int(events), 0)
        self.assertEqual(self.preload(*command).stdout.split()[-1], events)
        self.assert_noted(self.report(), "a profiler of its own")

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_only_between_start_and_stop(self):
        report = self.report_on(sys.executable, FRAMEWORKS, "limited", MEMSPY_PROFILER_API=1)
        self.assertEqual(report["totals"]["h2d"], {"count": 320, "bytes": 320 * MIB})
        self.assertTrue(all(row["site"] and row["gpu_ns"] for row in report["transfers"]))

    @unittest.skipUnless(shutil.which("mpirun") and shutil.which("torchrun"), "needs both")
    def test_two_ranks_make_one_report(self):
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2, sys.executable]
        for launcher in [mpirun, ["torchrun", "--standalone", "--nproc-per-node", 2]]:
            with self.subTest(launcher[0]):
                (self.folder / launcher[0]).mkdir()
                self.memspy("record", "-o", launcher[0], "--", *launcher, FRAMEWORKS, "rank")
                rows = self.report(launcher[0])["processes"]
                copied = {row["rank"]: row["copied_bytes"] for row in rows if row["copied_bytes"]}
                self.assertEqual(copied, {0: MIB, 1: 2 * MIB})


class PlansOnTheGpu(GpuCase, PlanCase, HazardTests):
    seeds = 3


class StagingOnTheGpu(GpuCase, StageCase, StageTests):
    environment = {"MEMSPY_STAGE_THREADS": "8"}  # noqa: RUF012
    seeds = 2


if __name__ == "__main__":
    run_tests(__name__, sys.argv)
