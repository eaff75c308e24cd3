"""Runs as JUnit XML, which most CI systems display."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from mlci.history.repository import short
from mlci.results import Result, Run


def junit_error(message: str) -> str:
    """For a run that stopped without a verdict."""
    stop = Result(suite="mlci", name="run", status="error", message=message)
    run = Run(
        commit="mlci", subject="", baseline=None, passed=False, complete=False, results=(stop,)
    )
    return junit_xml([run])


def junit_xml(runs: Sequence[Run]) -> str:
    document = Element("testsuites")
    for run in runs:
        suite = SubElement(
            document, "testsuite", name=short(run.commit), tests=str(len(run.results))
        )
        for result in run.results:
            case = SubElement(suite, "testcase", classname=result.suite, name=result.name)
            if result.blocks and not run.override:
                SubElement(
                    case, "error" if result.status == "error" else "failure", message=result.message
                )
            elif result.status != "passed":
                SubElement(case, "skipped", message=result.message)
        for tag, total in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f"*/{tag}"))))
    # XML has no way to write most control characters.
    return re.sub(
        r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", tostring(document, "unicode")
    )
