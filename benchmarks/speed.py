"""Times the commands that users wait for, each as a ratio to a baseline measured in the same run.

The baseline is the least that any confirmation costs: start Python, import JAX and compile one op.
Run it on idle cores. Memory is read from /proc, so it needs Linux.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import hlocheck

ROOT = Path(__file__).parent.parent
REPEATS = 3
LONG_SECONDS = 30  # such a command is run once
HLOCHECK = [sys.executable, "-m", "hlocheck"]
# Each has its arguments, and the exit code that shows that it did its work.
COMMANDS = {
    "baseline: JAX compiles one op": ([sys.executable, "-c", "import jax; jax.lax.log(2.0)"], 0),
    "--help": ([*HLOCHECK, "--help"], 0),
    "verify rules/log_pow.rule": ([*HLOCHECK, "verify", "rules/log_pow.rule"], 1),
    "verify rules/log_pow.rule --no-confirm": (
        [*HLOCHECK, "verify", "rules/log_pow.rule", "--no-confirm"],
        1,
    ),
    "test tests/cases": ([*HLOCHECK, "test", "tests/cases"], 0),
    "verify tests/cases": ([*HLOCHECK, "verify", "tests/cases"], 1),
}
COMMANDS["verify corpus/xla"] = [*HLOCHECK, "verify", "corpus/xla"], 1
COMMANDS["verify corpus/xla --no-confirm"] = [*HLOCHECK, "verify", "corpus/xla", "--no-confirm"], 1
REFERENCE = "183fa00cb5:xla/hlo/transforms/simplifiers/algebraic_simplifier.cc"


def commands_on_xla(clone: str, scratch: Path) -> dict[str, tuple[list[str], int]]:
    source = scratch / "algebraic_simplifier.cc"
    source.write_bytes(subprocess.check_output(["git", "-C", clone, "show", REFERENCE]))
    commands = {"extract algebraic_simplifier.cc": ([*HLOCHECK, "extract", str(source)], 0)}
    for commit, code in (("b09bf132e8", 0), ("8e74bbdb70", 1), ("d735049cb1", 3)):
        commands[f"audit {commit} --no-confirm"] = (
            [*HLOCHECK, "audit", commit, "--repo", clone, "--no-confirm"],
            code,
        )
    return commands


def resident_megabytes(pid: int) -> float:
    """Of a process and all its workers."""
    total = 0.0
    with suppress(OSError, IndexError):
        total = int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident_megabytes(int(child)) for child in children.read_text().split())
    return total


def measure(command: list[str], exit_code: int) -> tuple[float, float]:
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident_megabytes(process.pid))
            time.sleep(0.02)
    if process.returncode != exit_code:
        sys.exit(f"{command} exited with {process.returncode}")
    return time.perf_counter() - start, peak


def main(scratch: Path) -> None:
    clone = os.environ.get("HLOCHECK_XLA")
    commands = COMMANDS | (commands_on_xla(os.path.realpath(clone), scratch) if clone else {})
    compileall.compile_dir(Path(hlocheck.__file__).parent, quiet=1)
    print("| Command | Seconds | Ratio to the baseline | Peak memory, MB |\n| --- | --- | --- | --- |")
    baseline = None
    for name, (command, exit_code) in commands.items():
        runs = [measure(command, exit_code)]
        runs += [measure(command, exit_code) for _ in range(REPEATS - 1) if runs[0][0] < LONG_SECONDS]
        times, peaks = zip(*runs, strict=True)
        seconds = statistics.median(times)
        baseline = baseline or seconds
        print(f"| `{name}` | {seconds:.1f} | {seconds / baseline:.1f} | {max(peaks):.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
