import pytest

from tests.builder.mirror import tarball, wheel
from tests.builder.projects import SKILL, project, run_in
from tests.image import CACHE, image_of

EXTENSION = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "glibc", __GLIBC_MINOR__);
    PyModule_AddIntConstant(module, "python", PY_MINOR_VERSION);
    return module;
}
"""


def test_each_venv_has_its_own_versions_and_names_no_path_of_the_builders(tmp_path):
    wheels = {f"v{version}/{name}": content for version in "12" for name, content in [wheel("tool", version)]}
    toml = "".join(f'[servers.s{version}]\ncommand = "tool"\nwheels = ["v{version}"]\n' for version in "12")
    image = image_of(project(tmp_path, toml, wheels))
    script = "/ferry/servers/s1/venv/bin/tool; /ferry/servers/s2/venv/bin/tool"
    assert run_in(image, "sh", "-c", script) == "1 py3-none-any\n2 py3-none-any"
    (tree,) = (part.tree for part in image.parts if part.name == "server:s1:venv")
    content = b"".join(file.read_bytes() for file in tree.rglob("*") if file.is_file())
    assert b"#!/ferry/servers/s1/venv/bin/python" in content
    assert bytes(tmp_path) not in content
    assert bytes(CACHE.folder) not in content


def test_a_skill_gets_what_its_script_and_its_requirements_ask_for(tmp_path, mirror):
    for name in ("inline", "listed"):
        mirror.publish(*wheel(name))
    files = {
        "skills/greet/SKILL.md": SKILL,
        "skills/greet/requirements.txt": "listed\n",
        "skills/greet/scripts/a.py": '# /// script\n# dependencies = ["inline"]\n# ///\nimport inline,listed\nprint(1)',
    }
    image_of(project(tmp_path / "plain"))
    image = image_of(project(tmp_path / "p", f'[mirrors]\npypi = "{mirror.url}/simple"', files))
    assert run_in(image, "/ferry/skill-envs/greet/bin/python", "/ferry/skills/greet/scripts/a.py") == "1"


@pytest.mark.full
def test_a_package_with_only_source_is_compiled_against_the_image(tmp_path):
    source = {
        "native-1.0/PKG-INFO": "Metadata-Version: 2.2\nName: native\nVersion: 1.0\n",
        "native-1.0/native.c": EXTENSION,
        "native-1.0/setup.py": "from setuptools import *\n"
        "setup(name='native', version='1.0', ext_modules=[Extension('native', ['native.c'])])",
    }
    toml = '[servers.a]\ncommand = "python"\nwheels = ["own"]'
    image = image_of(project(tmp_path, toml, {"own/native-1.0.tar.gz": tarball(source)}))
    script = "import native; print(native.glibc, native.python)"
    assert run_in(image, "/ferry/servers/a/venv/bin/python", "-c", script) == "41 13"
