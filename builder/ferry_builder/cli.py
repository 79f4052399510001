"""The `ferry` command of a connected machine: the runtime's commands, and those that build."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ferry import cli
from ferry.cli.output import AsJson, harmless, note, print_json
from ferry.cli.releases import print_checks
from ferry_builder import cache_cli, signing_cli
from ferry_builder.importing import command as importing
from ferry_builder.starter import Preset, start_project

if TYPE_CHECKING:
    from ferry_builder.context import BuildContext
    from ferry_builder.project import Project

Folder = Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder that holds bundle.toml.", show_default=False)]
Architecture = Annotated[
    str | None, typer.Option("--arch", metavar="ARCH", help="The server's: x86_64 or aarch64. Unset, this machine's.")
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.", show_default=False)] = Path(),
    model: Annotated[Preset, typer.Option(case_sensitive=False, help="With none, the site brings one.")] = Preset.QWEN,
) -> None:
    """Start a project from the starter bundle."""
    start_project(folder, model)
    print(folder / "bundle.toml")
    if model in (Preset.GPU_24, Preset.GPU_80):
        note(
            f"The build downloads about {17 if model is Preset.GPU_24 else 60} GB, and compiles CUDA for six kinds of "
            "card, which can take hours. Name only the site's in cuda_architectures under [engine]."
        )
    note(f"Edit it if you like, then run: ferry build{'' if folder == Path() else f' {folder}'}")


def lock(
    folder: Folder = Path(),
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Move every pin to the newest version.")] = False,
    as_json: AsJson = False,
    arch: Architecture = None,
) -> None:
    """Pin every package and model in bundle.lock, and print what moved."""
    from ferry_builder.building import lock_project

    with _opened(folder, arch) as (project, context):
        moved = lock_project(project, context, upgrade=upgrade)
    if as_json:
        print_json(moved)
    else:
        print(harmless("\n".join(moved)) or "bundle.lock is up to date.")


def build(
    folder: Folder = Path(),
    locked: Annotated[bool, typer.Option("--locked", help="Fail rather than change bundle.lock.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use only what the cache holds.")] = False,
    no_rehearse: Annotated[bool, typer.Option("--no-rehearse", help="Do not install and check the file.")] = False,
    since: Annotated[Path | None, typer.Option(metavar="OLD.run", help="Write only what that release lacks.")] = None,
    split: Annotated[str | None, typer.Option(metavar="SIZE", help="Write volumes of this size, such as 4G.")] = None,
    as_json: AsJson = False,
    arch: Architecture = None,
) -> None:
    """Build the bundle into DIR/images, and rehearse it with no network."""
    from ferry.release.wording import size
    from ferry_builder.building import gather_wheels, make_image
    from ferry_builder.pack import pack, parse_size, read_base
    from ferry_builder.review.papers import write_papers
    from ferry_builder.virtual_machine import debian_machine

    # A slip in an option should not wait for the engine to compile.
    volume = None if split is None else parse_size(split)
    if since:
        read_base(since)
    with _opened(folder, arch, offline=offline) as (project, context):
        image = make_image(project, context, frozen=locked)
        gather_wheels(image)
        machine = debian_machine(image.context) if context.is_cross and not no_rehearse else None
        label = f"Packing, and rehearsing {'in qemu ' if machine else ''}with no network"
        with context.progress.step("Packing" if no_rehearse else label):
            parts, images, cache = [part.file for part in image.parts], project.folder / "images", context.cache.folder
            packed = pack(
                parts,
                images,
                cache,
                since=since,
                split=volume,
                rehearse=not no_rehearse,
                architecture=context.architecture,
                machine=machine,
            )
        papers = write_papers(image, packed)
    if packed.new_key:
        note(f"Made a signing key, {packed.new_key}. Back it up: a server takes updates only from the key it knows.")
    if as_json:
        paths = {name: str(path) for name, path in papers.items()}
        results = [check.model_dump(exclude={"local"}) for check in packed.checks]
        about = {"files": [str(file) for file in packed.files], "sha256": packed.sha256, "key": packed.fingerprint}
        print_json({**about, **paths, "checks": results})
        return
    print_checks(packed.checks)
    if no_rehearse:
        note("Not rehearsed: nothing has shown yet that this file works.")
    for file in packed.files:
        print(f"Wrote     {file} ({size(file.stat().st_size)})")
    if len(packed.files) == 1:
        print(f"SHA-256   {packed.sha256}")
    print(f"Signed by {packed.fingerprint}\nReview    {papers['report']}\nSBOM      {papers['sbom']}")
    first = packed.files[0].name
    note(f"Carry it inside, then run: {f'sudo ferry upgrade {first}' if since else f'sudo sh {first} install'}")


@contextmanager
def _opened(folder: Path, arch: str | None, *, offline: bool = False) -> "Iterator[tuple[Project, BuildContext]]":
    from rich.console import Console

    from ferry_builder.cache import Cache
    from ferry_builder.context import BuildContext
    from ferry_builder.progress import BuildProgress
    from ferry_builder.project import load_project, read_bundle
    from ferry_builder.target import target_architecture

    architecture = target_architecture(arch)
    folder = (folder.parent if folder.name == "bundle.toml" else folder).absolute()
    bundle, cache = read_bundle(folder), Cache.of_user()
    with cache.building():
        project = load_project(folder, bundle, cache, architecture)
        cache.sweep()
        for skill in project.skills:
            for warning in skill.warnings:
                note(f"Warning: {warning}")
        with BuildProgress(Console(file=sys.stderr)).shown() as progress:
            try:
                yield project, BuildContext(cache, progress, bundle.mirrors, offline, architecture=architecture)
            except KeyboardInterrupt:
                progress.notice("Stopped. Finished parts and downloads are kept, and the next build goes on from them.")
                raise


def main() -> None:
    for command in (init, lock, build):
        cli.app.command()(command)
    importing.register(cli.app)
    signing_cli.register(cli.app)
    cache_cli.register(cli.app)
    cli.main()
