#!/usr/bin/env python3
"""Measure what recording and reporting cost, beside other tools, all in turns. Needs a GPU.

Prints each figure with its target, and exits 1 if one is missed. Tools not named are left out.
"""

import argparse
import functools
import itertools
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import in_turns
from nsys_totals import OPTIONS as NSYS_OPTIONS
from ratios import ratio

GPU_SCRIPTS = Path(__file__).parent.parent / "gpu"
CALLS_PER_TURN = 2.75  # `storm N` makes 2.75 N calls
# The time of a call on the first side may be at most this many times that on the second.
TARGETS = [("calls", "alone", 1.1), ("timeline", "CUPTI", 1.1), ("timeline", "Nsight", 1.03)]
# At depth watch, a launch and a training step may take this many times as long as alone.
WATCH_LAUNCH, WATCH_STEP, WATCH_BATCHES = 1.02, 1.01, ["64x224", "64x32"]


class Run:
    def __init__(self, *command, **env):
        start = time.monotonic()
        words, env = [str(word) for word in command], {k: str(v) for k, v in env.items()}
        with subprocess.Popen(
            words, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            self.printed = process.stdout.read()
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{self.printed}")
        self.seconds, self.peak_mib = time.monotonic() - start, usage.ru_maxrss / 1024

    def figures(self, first):
        """The names and numbers of the line that starts with that word."""
        words = re.search(rf"\b{first} [\d.]+ .*", self.printed)[0].split()
        return dict(zip(words[::2], map(float, words[1::2])))


class Loop:
    """A training process that is kept running between turns, since PyTorch is slow to start."""

    def __init__(self, *words, **env):
        self.process = subprocess.Popen(
            [sys.executable, GPU_SCRIPTS / "steps.py", *words],
            env=os.environ | {name: str(value) for name, value in env.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def step_ms(self, batch):
        print(*batch.split("x"), file=self.process.stdin, flush=True)
        return float((self.process.stdout.readline() or sys.exit("PyTorch failed")).split()[0])


class Bench:
    def __init__(self, args, folder):
        self.args, self.folder, self.missed = args, folder, False
        self.trace = folder / "t.trace"

    def show(self, name, value, at_most=None, at_least=None):
        is_met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        target = f"at most {at_most}" if at_most else f"at least {at_least}" if at_least else ""
        print(f"{name:58} {value:9.3f}  {target}{'' if is_met else '  MISSED'}", flush=True)
        self.missed |= not is_met

    def recording(self, depth, output):
        return {"LD_PRELOAD": self.args.library, "MEMSPY_OUTPUT": output, "MEMSPY_DEPTH": depth}

    def record(self, *command, depth="timeline"):
        self.trace.unlink(missing_ok=True)
        return Run(*command, **self.recording(depth, self.trace))

    def report(self):
        return Run(self.args.memspy, "report", "--json", self.trace)

    def under_cupti(self, *command):
        return Run(*command, CUDA_INJECTION64_PATH=self.args.cupti_alone.resolve())

    def with_report(self, *command):
        run = self.record(*command)
        run.seconds += self.report().seconds
        return run

    def with_nsight(self, *command):
        nsys, name = self.args.nsys, self.folder / "run"
        run = Run(nsys, "profile", *NSYS_OPTIONS, "-f", "true", "-o", name, *command)
        run.seconds += Run(nsys, "stats", "--force-export=true", f"{name}.nsys-rep").seconds
        return run

    def storm(self):
        command = [self.args.storm, self.args.calls]
        sides = {
            "alone": lambda: Run(*command),
            "calls": lambda: self.record(*command, depth="calls"),
            "timeline": lambda: self.with_report(*command),
        }
        if self.args.cupti_alone:
            sides["CUPTI"] = lambda: self.under_cupti(*command)
        if self.args.nsys:
            sides["Nsight"] = lambda: self.with_nsight(*command)
        runs = in_turns(self.args.runs, sides)
        for loop in runs["alone"][0].figures("launch"):
            cost = {s: statistics.median(r.figures("launch")[loop] for r in runs[s]) for s in runs}
            for side, microseconds in cost.items():
                self.show(f"{loop}, {side}: us", microseconds)
            for ours, theirs, most in (each for each in TARGETS if each[1] in cost):
                self.show(f"{loop}: {ours} over {theirs}", cost[ours] / cost[theirs], most)
        seconds = {side: statistics.median(run.seconds for run in runs[side]) for side in runs}
        self.show("from start to report: s", seconds["timeline"])
        if self.args.nsys:
            lead = seconds["Nsight"] / seconds["timeline"]
            self.show("from start to report: Nsight over memspy", lead, at_least=4)

    def size(self):
        peaks, seconds = [], []
        for calls in [self.args.long // 10, self.args.long]:
            command = [self.args.storm, round(calls / CALLS_PER_TURN)]
            base = self.under_cupti(*command) if self.args.cupti_alone else Run(*command)
            # A child inherits this script's peak memory, so a peak that low is not its own.
            is_known = base.peak_mib > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            peaks.append(self.record(*command).peak_mib - is_known * base.peak_mib)
            reports = [self.report() for _ in range(self.args.runs)]
            count = sum(row["count"] for row in json.loads(reports[0].printed)["calls"])
            seconds.append(statistics.median(run.seconds for run in reports))
            self.show(f"{count:,} calls: library's MiB, at most", peaks[-1], 64)
        self.show("trace: bytes a call", self.trace.stat().st_size / count, 24)
        self.show("report: million calls a second", count / seconds[1] / 1e6, at_least=2)
        self.show("report: MiB", max(run.peak_mib for run in reports), 1024)
        self.show("report: time for ten times the calls", seconds[1] / seconds[0], 12)

    def pytorch(self):
        loops = {
            "alone": Loop(),
            "calls": Loop(**self.recording("calls", self.folder)),
            "timeline": Loop(**self.recording("timeline", self.folder)),
            "torch.profiler": Loop("profiled"),
        }
        if self.args.cupti_alone:
            loops["CUPTI"] = Loop(CUDA_INJECTION64_PATH=self.args.cupti_alone.resolve())
        for batch in self.args.batches.split(","):
            sides = {name: functools.partial(loop.step_ms, batch) for name, loop in loops.items()}
            times = in_turns(self.args.runs, sides)
            step = {name: statistics.median(ms) for name, ms in times.items()}
            for side, milliseconds in step.items():
                self.show(f"PyTorch {batch}, {side}: ms a step", milliseconds)
            for theirs, most in [("alone", 1.05), ("torch.profiler", 1)]:
                slowdown = step["timeline"] / step[theirs]
                self.show(f"PyTorch {batch}: timeline over {theirs}", slowdown, most)
        for loop in loops.values():
            loop.process.communicate()

    def judge_turns(self, most, *command):
        """Runs a command that prints its times past the library and through it. The target is met
        only if the whole interval is."""
        printed = self.record(*command, depth="watch").printed
        turns = re.findall(r"^turn (\S+) (\S+) (\S+)$", printed, re.MULTILINE)
        if not turns:
            sys.exit(f"{command[0]} printed no times:\n{printed}")
        for name, lines in itertools.groupby(turns, lambda line: line[0]):
            pairs = [(float(alone), float(watched)) for _, alone, watched in lines]
            slowdown = ratio(pairs)
            self.show(f"{name}: alone", statistics.median(alone for alone, _ in pairs))
            self.show(f"{name}: watch over alone, {len(pairs)} pairs", slowdown.value)
            self.show(f"{name}: 95% interval, from", slowdown.low)
            self.show(f"{name}: 95% interval, to", slowdown.high, most)

    def watch_storm(self):
        self.judge_turns(WATCH_LAUNCH, Path(self.args.storm).with_name("launches"))

    def watch_pytorch(self):
        script = GPU_SCRIPTS / "watched_steps.py"
        self.judge_turns(WATCH_STEP, sys.executable, script, self.args.turns, *WATCH_BATCHES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memspy")
    parser.add_argument("library")
    parser.add_argument("storm")
    parser.add_argument("--nsys")
    parser.add_argument("--cupti-alone", type=Path, help="libalone.so; it needs MEMSPY_CUPTI")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--calls", type=int, default=100_000, help="the storm's argument")
    parser.add_argument("--long", type=int, default=20_000_000, help="calls in the longest trace")
    parser.add_argument("--batches", default="256x224,64x224,64x32", help="images x their width")
    parser.add_argument("--parts", default="storm,size,pytorch,watch_storm,watch_pytorch")
    parser.add_argument("--turns", type=int, default=500, help="of training steps at depth watch")
    args = parser.parse_args()
    if args.cupti_alone and "MEMSPY_CUPTI" not in os.environ:
        parser.error("set MEMSPY_CUPTI to the libcupti.so that both sides are to use")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for part in args.parts.split(","):
            getattr(bench, part)()
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
