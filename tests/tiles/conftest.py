from tests.support import HAS_TVM, skip_older_tirx


def pytest_runtest_setup(item):
    if HAS_TVM and item.get_closest_marker("current"):
        skip_older_tirx()
