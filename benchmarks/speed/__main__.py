"""python -m benchmarks.speed [NAME ...] [--size 0.1], with SCALSTREAM_CORPORA set."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.speed.catalogue import BENCHMARKS, report


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure speed and memory against their goals.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--size", type=float, default=1.0, help="from 0.05; goals hold only at 1")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark named {min(unknown)}")
    if not 0.05 <= options.size <= 1:
        parser.error("--size is from 0.05 to 1")
    if "SCALSTREAM_CORPORA" not in os.environ:
        parser.error("set SCALSTREAM_CORPORA to the folder of cve17.jsonl.xz and cve17.topics.json")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print("| What | Measured | Figure | Goal |\n|---|---|---|---|", flush=True)
    missed = False
    for name in options.names or BENCHMARKS:
        # Each in a process of its own, so that none inherits another's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            missed |= pool.submit(report, name, options.size).result()
    sys.exit(missed and options.size == 1)


if __name__ == "__main__":
    main()
