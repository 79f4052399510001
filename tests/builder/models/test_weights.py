import hashlib
import json
import struct

import pytest

from ferry.errors import FerryError, UsageError
from ferry.settings.gateway import Weights
from ferry_builder.lockfile import LockSection, render_lock
from ferry_builder.models.weights import model_of, model_recipe
from tests.builder.projects import project
from tests.image import image_of

GGUF = b"GGUF" + bytes(100)
SHARDS = {"x-00001-of-00002.gguf": GGUF + b"one", "x-00002-of-00002.gguf": GGUF + b"two"}


@pytest.fixture
def hub(mirror, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    large = {"oid": hashlib.sha256(GGUF).hexdigest(), "size": len(GGUF)}
    listing = [{"type": "file", "path": "small/m.gguf", "lfs": large}, {"type": "file", "path": "README.md"}]
    listing += [{"type": "file", "path": name} for name in SHARDS]
    blob = {"Path": "small/m.gguf", "Type": "blob", "Revision": "c0ffee", "Sha256": large["oid"], "Size": len(GGUF)}
    on_modelscope = [{"Path": "small", "Type": "tree"}, blob]
    mirror.files |= {
        "/api/models/org/m": json.dumps({"sha": "c0ffee", "cardData": {"license": "mit"}}).encode(),
        "/api/models/org/m/tree/c0ffee": json.dumps(listing).encode(),
        "/org/m/resolve/c0ffee/small/m.gguf": GGUF,
        "/api/v1/models/org/m": json.dumps({"Data": {"License": "mit"}}).encode(),
        "/api/v1/models/org/m/repo/files": json.dumps({"Data": {"Files": on_modelscope}}).encode(),
        "/api/v1/models/org/m/repo": GGUF,
        **{f"{folder}/{name}": content for name, content in SHARDS.items() for folder in ("", "/org/m/resolve/c0ffee")},
        "/m.gguf": GGUF,
        "/page.gguf": b"<html>Sign in</html>",
    }
    return mirror


def built(context, source, folder, name="chat.gguf"):
    model = model_of("model", Weights(source=source), folder)
    context.lock[model.key] = LockSection(wants=model.source.wants(context), pins=model.source.resolve(context))
    return (context.part(model_recipe(context, model)).tree / "ferry/models" / name).read_bytes()


@pytest.mark.parametrize(
    "source", ["hf:org/m/small/m.gguf", "ms:org/m/small/m.gguf", "{url}/m.gguf?signature=hunter2", "模型/m.gguf"]
)
def test_a_gguf_comes_from_a_hub_an_address_or_a_file(tmp_path, context, hub, source):
    project(tmp_path, "", {"模型/m.gguf": GGUF})
    assert built(context, source.format(url=hub.url), tmp_path) == GGUF
    lock = render_lock(context.lock, "x86_64")
    assert hashlib.sha256(GGUF).hexdigest() in lock
    assert not [word for word in ("127.0.0.1", "hunter2", "hf_test", str(tmp_path)) if word in lock]


@pytest.mark.parametrize("source", ["hf:org/m/x-00001-of-00002.gguf", "{url}/x-00002-of-00002.gguf", *SHARDS])
def test_naming_one_file_of_a_model_brings_all_of_them(tmp_path, context, hub, source):
    project(tmp_path, "", SHARDS)
    for name, content in SHARDS.items():
        assert built(context, source.format(url=hub.url), tmp_path, name.replace("x", "chat")) == content


def test_only_the_hub_is_shown_the_hubs_token(tmp_path, context, hub):
    built(context, f"{hub.url}/m.gguf", tmp_path)
    built(context, "hf:org/m/small/m.gguf", tmp_path)
    assert {(path[:4], headers["Authorization"]) for path, headers in hub.requests} == {
        ("/m.g", None),
        ("/api", "Bearer hf_test"),
    }


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("hf:org/m", UsageError, "Add one of these to the source: small/m.gguf, x-00001-of-00002.gguf."),
        ("hf:org/m/x-00001-of-00003.gguf", UsageError, "has no x-00001-of-00003.gguf"),
        ("ms:org/m/other.gguf", UsageError, "has no other.gguf"),
        ("ms:org/absent", FerryError, "404 .* MODELSCOPE_API_TOKEN"),
        ("hf:org/m/other.gguf", UsageError, "has no other.gguf"),
        ("hf:org/absent", FerryError, "model.source: .* 404 .* HF_TOKEN"),
        ("{url}/page.gguf", UsageError, "is not a GGUF"),
    ],
)
def test_a_source_with_no_model_says_what_to_do(tmp_path, context, hub, source, error, message):
    with pytest.raises(error, match=message):
        built(context, source.format(url=hub.url), tmp_path)


@pytest.mark.full
def test_a_folder_of_safetensors_is_converted_and_quantized(tmp_path, with_models):
    embedding = next(model for model in with_models.project.models if model.role == "embedding")
    pins = with_models.context.pins(embedding.key)
    for pin, file in zip(pins, embedding.source.files(with_models.context, pins), strict=True):
        (tmp_path / "own" / pin.file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / pin.file).symlink_to(file)
    image = image_of(project(tmp_path, '[embedding]\nsource = "own"\nquantize = "q5_0"'))
    weights = (image.parts[-1].tree / "ferry/models/embedding.gguf").read_bytes()
    q5_0 = struct.pack("<II", 4, 8)
    assert b"general.file_type" + q5_0 in weights
