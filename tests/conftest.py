import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import HAS_TE, HAS_TVM, OTHER_TVM

# Without this, TOPI and relay.build try to download tuning logs.
os.environ["TOPHUB_LOCATION"] = "NONE"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    available = {"te": HAS_TE, "current": HAS_TVM and not HAS_TE, "tvm": HAS_TVM}
    if any(item.get_closest_marker(name) and not found for name, found in available.items()):
        pytest.skip(OTHER_TVM)


def _refuse_skip(report):
    """In CI everything is installed, so only tests for the other TVM may skip."""
    required = os.environ.get("TEDD_REQUIRE_ALL_TESTS")
    if required and report.skipped and OTHER_TVM not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped, but every test must run here: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
