"""Prints one line that counts the cases in folders of JUnit reports."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


counts = Counter()
for report in (path for folder in sys.argv[1:] for path in Path(folder).glob("*.xml")):
    for case in ElementTree.parse(report).iter("testcase"):
        # CTest counts a whole program as one case; one that finished has a report of its own.
        if report.stem != "ctest" or not report.with_name(f"{case.get('name')}_test.xml").exists():
            counts[outcome(case)] += 1
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
