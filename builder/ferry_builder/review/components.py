"""Everything in an image that someone else made, with the licence that each declares."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import quote

from packaging.utils import canonicalize_name

from ferry.release.format.manifest import BUBBLEWRAP
from ferry_builder import bubblewrap
from ferry_builder.assembling import part_name
from ferry_builder.backends import cuda
from ferry_builder.building import BuiltImage
from ferry_builder.debian.groups import IMAGE_GROUPS, shipped
from ferry_builder.engine import ENGINE
from ferry_builder.lockfile import Pin, SectionKey
from ferry_builder.models.sources import Hub
from ferry_builder.runtime import CONSOLE, RUNTIME
from ferry_builder.target import SITE_PACKAGES, SUITE

_COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/([A-Za-z][\w.-]*\w)")


@dataclass(frozen=True)
class Component:
    # One of debian, pypi, npm, bubblewrap, engine, cuda and model.
    origin: str
    name: str
    version: str
    purl: str
    # Of the file that was taken from outside: for a converted model, its largest.
    hash: str
    licences: tuple[str, ...]
    part: str


def components_of(image: BuiltImage) -> list[Component]:
    """A package that several parts hold is listed for each."""
    context, trees = image.context, {part.name: part.tree for part in image.parts}
    groups = [key for key in IMAGE_GROUPS if key in context.lock]
    found = []
    for key in groups:
        found += [_debian(pin, key.owner, [trees[each.owner] for each in groups]) for pin in shipped(context, key)]
    if bubblewrap.SOURCE in context.lock:
        pin, part = bubblewrap.upstream_archive(context), bubblewrap.PACKAGE
        notice = (trees[part] / BUBBLEWRAP).with_name("copyright").read_text(encoding="utf-8")
        purl = f"{_purl('deb/debian', pin)}?arch=source&distro={SUITE}"
        found.append(_component("bubblewrap", pin, purl, debian_licences(notice), part))

    venvs: dict[SectionKey, tuple[str, str]] = {RUNTIME: ("runtime", "ferry/runtime")}
    modules: dict[SectionKey, tuple[str, str]] = {CONSOLE: ("console", "ferry/console")}
    for code in image.project.code:
        if code.pypi_key:
            venvs[code.pypi_key] = (f"{part_name(code.owner)}:venv", code.venv)
        if code.npm_key:
            modules[code.npm_key] = (f"{part_name(code.owner)}:npm", code.folder.rpartition("/")[0])
    for key, (part, path) in venvs.items():
        licences = dict(_python_licences(trees[part] / path / SITE_PACKAGES))
        for pin in context.pins(key):
            found.append(_component("pypi", pin, _purl("pypi", pin), licences.get(pin.name, ()), part))
    for key, (part, path) in modules.items():
        for pin in context.pins(key):
            found.append(_component("npm", pin, _purl("npm", pin), _npm_licences(trees[part] / path / pin.file), part))

    for pin in context.pins(ENGINE) if ENGINE in context.lock else ():
        found.append(_component("engine", pin, _purl("pypi", pin), ("MIT",), "engine"))
        for name in sorted(set(image.project.bundle.engine.backends)):
            backend, purl = pin.model_copy(update={"name": f"ggml-{name}"}), f"{_purl('pypi', pin)}#ggml-{name}"
            found.append(_component("engine", backend, purl, ("MIT",), f"engine:{name}"))
    for pin in context.pins(cuda.LIBRARIES) if cuda.LIBRARIES in context.lock else ():
        found.append(_component("cuda", pin, _purl("pypi", pin), (cuda.LICENCE,), cuda.PART))
    for model in image.project.models:
        pins = context.pins(model.key)
        if not model.source.is_gguf:
            pins = (max(pins, key=lambda pin: (pin.file.endswith(".safetensors"), pin.size or 0)),)
        for pin in pins:
            purl = _purl("huggingface" if isinstance(model.source, Hub) else "generic", pin)
            purl += f"#{quote(pin.file)}" if len(pins) > 1 else ""
            found.append(_component("model", pin, purl, (pin.license,) if pin.license else (), f"model:{model.role}"))
    return found


def _component(origin: str, pin: Pin, purl: str, licences: tuple[str, ...], part: str) -> Component:
    return Component(origin, pin.name, pin.version, purl, pin.hash, licences, part)


def _purl(kind: str, pin: Pin) -> str:
    return f"pkg:{kind}/{quote(pin.name)}@{quote(pin.version, safe=':')}"


def _debian(pin: Pin, part: str, roots: list[Path]) -> Component:
    architecture = pin.file.removesuffix(".deb").rpartition("_")[2]
    purl = f"{_purl('deb/debian', pin)}?arch={architecture}&distro={SUITE}"
    folders = [root / "usr/share/doc" / pin.name for root in roots]
    # Packages of one source link to one folder, which may be in another part.
    folders += [root / "usr/share/doc" / each.readlink() for each in folders if each.is_symlink() for root in roots]
    notice = next((each / "copyright" for each in folders if (each / "copyright").is_file()), None)
    licences = debian_licences(notice.read_text(encoding="utf-8", errors="replace")) if notice else ()
    return _component("debian", pin, purl, licences or (f"See /usr/share/doc/{pin.name}/copyright",), part)


def debian_licences(notice: str) -> tuple[str, ...]:
    """The names in a machine-readable copyright file, or else the common licences that a free-form one points to."""
    named = re.findall(r"(?m)^License: *(\S.*?)\s*$", notice) if notice.lstrip().startswith("Format") else []
    return tuple(dict.fromkeys(named or _COMMON_LICENCE.findall(notice)))


def _python_licences(packages: Path) -> Iterator[tuple[str, tuple[str, ...]]]:
    for file in packages.glob("*.dist-info/METADATA"):
        fields = BytesHeaderParser().parsebytes(file.read_bytes())
        classified = [str(each) for each in fields.get_all("Classifier", []) if str(each).startswith("License ::")]
        # Some put the whole text of the licence in this field.
        first_line = str(fields.get("License", "")).strip().partition("\n")[0][:100]
        names = fields.get_all("License-Expression") or [each.rpartition(":: ")[2] for each in classified]
        yield canonicalize_name(fields["Name"]), tuple(names or filter(None, [first_line]))


def _npm_licences(package: Path) -> tuple[str, ...]:
    about = json.loads((package / "package.json").read_bytes())
    declared = about.get("license") or about.get("licenses") or []
    listed = declared if isinstance(declared, list) else [declared]
    return tuple(str(each.get("type") if isinstance(each, dict) else each) for each in listed)
