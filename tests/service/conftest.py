import pytest

from tests.service.running import STREAMS, start_service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A real `headrace serve` on the embedded log, shared by a module's tests."""
    with start_service(tmp_path_factory.mktemp("service"), {"streams": STREAMS}) as started:
        yield started
