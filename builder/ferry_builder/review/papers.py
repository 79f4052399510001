"""Writing the SBOM, and the one-page report in Chinese and English, beside a release's file."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ferry.cli.inspection import describe
from ferry.files import write_atomically
from ferry.release.format.archive import open_release
from ferry.release.wording import size
from ferry_builder.building import BuiltImage
from ferry_builder.mirrors import without_secrets
from ferry_builder.pack import Packed
from ferry_builder.review.components import Component, components_of
from ferry_builder.review.sbom import sbom
from ferry_builder.target import DATA


def write_papers(image: BuiltImage, packed: Packed) -> dict[str, Path]:
    components = components_of(image)
    papers = {"sbom": Path(f"{packed.stem_path}.cdx.json"), "report": Path(f"{packed.stem_path}.html")}
    write_atomically(papers["sbom"], json.dumps(sbom(packed.manifest, components), indent=1) + "\n")
    write_atomically(papers["report"], _report(packed, components, papers["sbom"].name))
    return papers


def _report(packed: Packed, components: Sequence[Component], sbom_name: str) -> str:
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters |= {"size": size, "without_secrets": without_secrets}
    distinct = {component.purl: component for component in components}.values()
    digests = Path(f"{packed.stem_path}.sha256").read_text(encoding="utf-8").split()[::2]
    with open_release(packed.files[0]) as file:
        about = describe(file)
    return templates.from_string((DATA / "report.html").read_text(encoding="utf-8")).render(
        about=about,
        files=[(file.name, file.stat().st_size, digest) for file, digest in zip(packed.files, digests, strict=True)],
        counts=Counter(component.origin for component in distinct),
        compiled=[component for component in components if component.origin == "bubblewrap"],
        nvidia=[component for component in components if component.origin == "cuda"],
        models=[component for component in components if component.origin == "model"],
        undeclared=sorted({component.name for component in distinct if not component.licences}),
        checks=packed.checks,
        sbom=sbom_name,
    )
