import pytest

from tests.live import shared_service


@pytest.fixture(scope="module")
def live(tmp_path_factory, image):
    with shared_service(tmp_path_factory.mktemp("cli"), image, "[service]\nmax_upload_mb = 1") as live:
        yield live


@pytest.fixture(autouse=True)
def _no_reply_is_left_over(request):
    if "live" in request.fixturenames:
        request.getfixturevalue("live").model.forget()
