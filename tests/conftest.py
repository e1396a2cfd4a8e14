import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job inherits an ignored Ctrl-C, and several tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_journals(tmp_path_factory, monkeypatch, request):
    """No test leaves a journal in the user's folder, or adopts another test's."""
    if "serving" in request.path.parts or request.path.name == "test_docs.py":
        for variable in "XDG_STATE_HOME", "LOCALAPPDATA":
            monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("state")))
