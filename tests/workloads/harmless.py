#!/usr/bin/env python3
"""Check that neither boost nor a program's own plan changes its output or slows it. Needs a GPU.

Start it with taskset to hold the programs to fewer CPUs. After one round of everything, the
remaining time goes to the comparisons that are still open, slowest first.
"""

import argparse
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ratios import TOLERATED, in_order, ratio

# A program's own time: in the line "NAME VARIANT MS CHECKSUM", or before the word "ms".
TIMER = re.compile(r"(?<= )\d+\.\d+(?= [0-9a-f]{8}$)|[\d.]+(?= ms\b)", re.MULTILINE)
CLEAR_GAIN = 0.8  # a ratio under this needs no second run
MIN_RUNS = 3  # for any other


def run(command, env=None):
    """Returns the output without its times, and the milliseconds."""
    start = time.monotonic()
    try:
        words = ["env", *(env or []), *command]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise RuntimeError("it hung") from None
    if done.returncode:
        last_line = (done.stdout + done.stderr).strip().rpartition("\n")[2]
        raise RuntimeError(f"status {done.returncode}, {last_line}")
    if env and not re.search("memspy: (boost staged|the plan's counts)", done.stderr):
        raise RuntimeError(f"the library was not active. {done.stderr.strip()}")
    times = TIMER.findall(done.stdout) or [(time.monotonic() - start) * 1e3]
    return TIMER.sub("", done.stdout), float(times[0])


class Row:
    """One program."""

    def __init__(self, command):
        self.command, self.actions = command, "empty"
        self.settings, self.pairs, self.problems = {}, {}, {}
        self.expected, self.alone_ms = None, []

    def prepare(self, args, plan):
        preload, trace = f"LD_PRELOAD={Path(args.library).resolve()}", f"{plan}.trace"
        self.settings["boost"] = [preload, "MEMSPY_BOOST=1"]
        try:
            run([args.memspy, "record", "-o", trace, "--", *self.command])
            run([args.memspy, "replay", *args.replay.split(), "--plan", plan, trace])
        except RuntimeError as error:
            self.problems["plan"] = f"NOT MADE: {error}"
            return
        rules = re.findall(r"^([a-z].*?)(?: \w+=\S+)* at ", plan.read_text(), re.MULTILINE)
        if rules:
            self.actions = ", ".join(sorted(set(rules)))
            self.settings["plan"] = [preload, f"MEMSPY_PLAN={plan}"]

    def gains_clearly(self, side):
        return ratio(self.pairs[side]).value < CLEAR_GAIN

    def verdict(self, side):
        if side in self.problems:
            return self.problems[side]
        if side not in self.pairs:
            return "unsure" if side in self.settings else ""
        slowdown = ratio(self.pairs[side])
        has_enough = len(self.pairs[side]) >= MIN_RUNS
        if self.gains_clearly(side) or (has_enough and slowdown.high <= TOLERATED):
            return "ok"
        return "SLOWER" if has_enough and slowdown.low > TOLERATED else "unsure"

    def open_sides(self):
        return [side for side in self.settings if self.verdict(side) == "unsure"]

    def worst_slowdown(self):
        return max(ratio(self.pairs[side]).value for side in self.open_sides())

    def measure(self):
        sides, printed, ms = self.open_sides(), {}, {}
        for side in in_order(len(self.alone_ms), ["alone", *sides]):
            try:
                printed[side], ms[side] = run(self.command, self.settings.get(side))
            except RuntimeError as error:
                self.problems[side] = f"FAILED: {error}"
        if not self.alone_ms:
            self.expected = printed.get("alone")
        if "alone" in ms and printed["alone"] != self.expected:
            self.problems["alone"] = "VARIES"
        if "alone" in self.problems:
            self.problems |= dict.fromkeys(self.settings, "ALONE IT " + self.problems["alone"])
            return
        self.alone_ms.append(ms["alone"])
        for side in set(sides) & set(ms):
            self.pairs.setdefault(side, []).append((ms["alone"], ms[side]))
            if printed[side] != self.expected:
                self.problems[side] = "OTHER OUTPUT"

    def cells(self):
        name = " ".join(Path(word).name for word in self.command)
        alone = f"{statistics.median(self.alone_ms):.1f}" if self.alone_ms else ""
        cells = [name, len(self.alone_ms), alone]
        for side in ("boost", "plan"):
            cells += [ratio(self.pairs[side]) if side in self.pairs else "", self.verdict(side)]
        return [*cells, self.actions]


def expand(line):
    words = shlex.split(line)
    if "{}" not in words:
        return [words]
    names = subprocess.check_output(words[: words.index("{}")], text=True, timeout=60).split()
    return [[name if word == "{}" else word for word in words] for name in names]


def measure_all(args, rows, folder):
    end = time.monotonic() + args.seconds
    for number, row in enumerate(rows):
        row.prepare(args, folder / f"{number}.plan")
        row.measure()
        print(*row.cells(), file=sys.stderr, flush=True)
    while time.monotonic() < end and (open_rows := [row for row in rows if row.open_sides()]):
        for row in sorted(open_rows, key=Row.worst_slowdown, reverse=True):
            if time.monotonic() < end:
                row.measure()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240, help="in all, if one round fits")
    parser.add_argument("--replay", default="--machine recorded", help="options for memspy replay")
    parser.add_argument("memspy")
    parser.add_argument("library")
    parser.add_argument("commands", nargs="+", help="{} stands for each name that a program lists")
    args = parser.parse_args()
    rows = [Row(command) for line in args.commands for command in expand(line)]
    with tempfile.TemporaryDirectory() as folder:
        measure_all(args, rows, Path(folder))
    print("Times are shares of the time alone, with their 95% intervals.\n")
    print("| Program | Runs | Alone, ms | Boost | | Plan | | Its actions |")
    print("|---" * 8 + "|")
    for row in rows:
        print("|", " | ".join(map(str, row.cells())), "|")
    for side in ("boost", "plan"):
        close = [row for row in rows if side in row.pairs and not row.gains_clearly(side)]
        if pairs := [pair for row in close for pair in row.pairs[side]]:
            print(f"All {len(pairs)} runs of the {len(close)} without a clear gain,", end=" ")
            print(f"{side}: {ratio(pairs)}")
    verdicts = {row.verdict(side) for row in rows for side in ("boost", "plan")}
    return 1 if verdicts - {"ok", "unsure", ""} else 0


if __name__ == "__main__":
    sys.exit(main())
