import pytest

from ferry.errors import UsageError
from ferry_builder.python import index
from ferry_builder.python.resolving import resolve
from ferry_builder.target import host_architecture
from tests.builder.mirror import wheel


def test_wheels_and_markers_are_those_of_the_image_and_not_of_the_builder(context, mirror):
    linux = f"manylinux_2_39_{host_architecture()}"
    needs = ['new; python_version == "3.13"', 'old; python_version < "3.13"', 'win; sys_platform == "win32"']
    tags = [
        f"cp311-cp311-{linux}",
        f"cp313-cp313-{linux}",
        f"cp313-cp313-musllinux_1_2_{host_architecture()}",
        "py3-none-any",
    ]
    for tag in tags:
        mirror.publish(*wheel("one", tag=tag, requires=needs))
    mirror.publish(*wheel("new"))
    pins = resolve(context, "servers.a", ["one"])
    assert [pin.file for pin in pins] == ["new-1.0-py3-none-any.whl", f"one-1.0-cp313-cp313-{linux}.whl"]
    assert index.fetch(context, "them", pins)[0].read_bytes() == wheel("new")[1]


def test_a_wheel_of_the_projects_wins_over_a_strangers_of_the_same_name(tmp_path, context, mirror):
    mirror.publish(*wheel("own", "9.0"))
    mirror.publish(*wheel("needed"))
    name, content = wheel("own", "1.0", requires=["needed"])
    (tmp_path / "公司 wheels").mkdir()
    (file := tmp_path / "公司 wheels" / name).write_bytes(content)
    pins = resolve(context, "servers.a", ["own"], local={"own": file})
    assert [(pin.name, pin.version) for pin in pins] == [("needed", "1.0"), ("own", "1.0")]


def test_a_mirror_that_lists_no_hashes_still_gives_pins(context, mirror):
    name, content = wheel("one")
    mirror.files |= {"/simple/one/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": content}
    (pin,) = resolve(context, "servers.a", ["one"])
    assert index.fetch(context, "it", [pin])[0].read_bytes() == content


def test_an_unknown_package_is_named_with_its_server(context):
    with pytest.raises(UsageError, match=r"servers\.a: (.|\n)*absent"):
        resolve(context, "servers.a", ["absent"])
