"""Times `verify corpus/xla` with confirmation. The baseline is the same command without it."""

import json
from collections import Counter

from measuring import HLOCHECK, measure

COMMAND = [*HLOCHECK, "verify", "corpus/xla", "--no-cache", "--format", "json"]

if __name__ == "__main__":
    baseline, confirmed = measure([*COMMAND, "--no-confirm"], 1), measure(COMMAND, 1)
    findings = [each for rule in json.loads(confirmed.output)["rules"] for each in rule["findings"]]
    statuses = Counter(run["status"] for each in findings for run in each["runs"])
    ratio = confirmed.seconds / baseline.seconds
    print(f"{baseline.seconds:.1f} s without, {confirmed.seconds:.1f} s with: {ratio:.2f} times")
    print(", ".join(f"{count} {status}" for status, count in statuses.most_common()))
