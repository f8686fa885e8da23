import contextlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import Host  # noqa: E402


def host_factory():
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Host()))


new_host = pytest.fixture(host_factory, name="new_host")
new_module_host = pytest.fixture(host_factory, name="new_module_host", scope="module")


@pytest.fixture
def host(new_host):
    """A host with no daemon yet."""
    return new_host()


@pytest.fixture
def daemon(host):
    """The daemon of `host`."""
    return host.start_daemon()
