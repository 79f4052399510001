"""Skills made on disk for a test."""

import zipfile
from pathlib import Path


def skill_text(name: str, description: str = "Does a thing.", keys: str = "", body: str = "Do it well.") -> str:
    return f"---\nname: {name}\ndescription: {description}\n{keys}---\n\n{body}\n"


def write_skill(parent: Path, name: str, files: dict[str, str | bytes] | None = None, **parts: str) -> Path:
    for path, content in ({"SKILL.md": skill_text(name, **parts)} | (files or {})).items():
        file = parent / name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return parent / name


def write_zip(path: Path, members: dict[str, str | bytes]) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path
