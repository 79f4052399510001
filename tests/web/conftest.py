import pytest

from tests.live import shared_service

LIMITS = """
[service]
max_request_mb = 1
max_upload_mb = 2
max_workspace_mb = 3
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory, image):
    with shared_service(tmp_path_factory.mktemp("web"), image, LIMITS) as live:
        yield live
