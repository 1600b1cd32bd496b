"""docs/checks.md lists exactly the codes that the rules give, and quotes what TVM really says."""

import ast
import re

import pytest

import tedd
from tests.support import ROOT

PAGE = (ROOT / "docs" / "checks.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
ENTRIES = {
    code: (severity, text)
    for severity in ("error", "warning", "note")
    for code, text in re.findall(
        r"^### (\S+)\n(.*?)(?=^#|\Z)", SECTIONS[f"{severity.title()}s"], re.MULTILINE | re.DOTALL
    )
}


def test_every_code_is_listed_under_its_severity():
    codes, severities = set(), set()
    analysis = ROOT / "tedd" / "analysis"
    # One word looks like any other.
    codes.update(("race", "deadlock", "clobbered", "misaligned", "sampled"))
    for path in (*analysis.glob("checks/*.py"), *analysis.glob("results/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(
                    ast.Attribute(attr="finding"), [ast.Constant(severity), ast.Constant(code), *_]
                ):
                    codes.add(code)
                    severities.add((code, severity))
                # A code that is chosen before the call.
                case ast.Constant(str(code)) if re.fullmatch(r"[a-z]+(-[a-z]+)+", code):
                    codes.add(code)
    for path in (ROOT / "tedd" / "analysis" / "memory").glob("*.py"):
        noted = re.findall(r'\.note\(wasted, "([a-z-]+)"', path.read_text(encoding="utf-8"))
        codes.update(noted)
        severities.update((code, "note") for code in noted)
    # What only TVM itself can tell is found by the readers.
    for path in (ROOT / "tedd" / "readers").rglob("*.py"):
        told = re.findall(r'Finding\(\s*"(\w+)",\s*"([a-z-]+)"', path.read_text(encoding="utf-8"))
        codes.update(code for _, code in told)
        severities.update((code, severity) for severity, code in told)
    assert set(ENTRIES) == codes
    assert {(code, ENTRIES[code][0]) for code, _ in severities} <= severities


@pytest.mark.te
def test_the_quotations_are_tvms_own():
    import tvm

    from tests.cases import te_mistakes, te_schedules
    from tests.readers.te import oracle

    broken = [make() for name, make in te_schedules.CASES.items() if name.startswith("bad_")]
    broken += [make()[0] for make, _, _ in te_mistakes.MISTAKES]
    quoted = set()
    for sch in broken:
        try:
            tvm.lower(sch, oracle.arguments(sch))
        except tvm.TVMError as error:
            code = tedd.check(sch)[0].code
            quotes = re.findall(r"^> (.*)", ENTRIES[code][1], re.MULTILINE)
            assert any(all(part in str(error) for part in q.split(" ... ")) for q in quotes), code
            quoted.add(code)
    assert len(quoted) >= 12
