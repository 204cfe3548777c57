#!/usr/bin/env python3
"""Time pageable copies by the driver and by memspy boost, in turns in each process. Needs a GPU."""

import argparse
import statistics

from common import output
from ratios import TOLERATED, ratio

KINDS = ["up", "down, untouched", "down"]
SIZES = "4 64 1024 4096 8192 32768 524288"


def rates(command):
    """For each size and kind of copy, the driver's GB/s and boost's."""
    pairs = {}
    for line in output(*command).splitlines():
        size, *words = line.split()
        for kind, driver, boost in zip(KINDS, words, words[len(KINDS) :]):
            pairs[size, kind] = float(driver), float(boost)
    return pairs


def spread(values):
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--kib", default=SIZES, help="the sizes, with spaces between")
    parser.add_argument("memspy")
    parser.add_argument("staging", help="the program that is built from staging.cu")
    args = parser.parse_args()
    command = [args.memspy, "boost", "--", args.staging, *args.kib.split()]
    runs = [rates(command) for _ in range(args.runs)]
    print("GB/s are medians with their range. The speedup has its 95% interval.\n")
    print("| KiB | Copy | Driver | Boost | Speedup | Over 3% slower |")
    print("|---" * 6 + "|")
    for key in runs[0]:
        pairs = [run[key] for run in runs]
        speed = ratio(pairs)
        is_slower, is_fine = speed.high < 1 / TOLERATED, speed.low >= 1 / TOLERATED
        verdict = "YES" if is_slower else "no" if is_fine else "unsure"
        print("|", " | ".join([*key, *map(spread, zip(*pairs)), str(speed), verdict]), "|")


if __name__ == "__main__":
    main()
