import os
import shutil
from unittest.mock import patch

import pytest

from ferry_builder.pack import pack
from ferry_builder.starter import STARTER
from tests.image import CACHE, image_of
from tests.release.real import lean_yard


@pytest.fixture(scope="package", autouse=True)
def needs_root():
    if os.geteuid() != 0:
        pytest.skip("only root can boot a test host")


@pytest.fixture(scope="package")
def starter(tmp_path_factory):
    """The starter bundle's .run file, with its real models."""
    folder = tmp_path_factory.mktemp("starter")
    parts = [built.file for built in image_of(STARTER).parts]
    with patch.dict(os.environ, FERRY_SIGNING_KEY=str(folder / "key.pem")):
        file = pack(parts, folder / "images", CACHE.folder, rehearse=False).files[0]
    yield file
    shutil.rmtree(folder)


@pytest.fixture(scope="package")
def lean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lean")
    yield lean_yard(folder)
    shutil.rmtree(folder)
