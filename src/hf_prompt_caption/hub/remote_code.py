"""Copying the captioning code into a checkpoint, in the form that `trust_remote_code` can load."""

import ast
import runpy
import shutil
from pathlib import Path
from typing import Any

from .checkpoint import CONFIG_FILE, PROCESSOR_FILE, read_json, write_json
from .endpoint import add_endpoint
from .migrations import upgrade_processor

_ENTRY = "remote"
_LIST_FILES = ("text", "list_files")
_PACKAGE = Path(__file__).resolve().parent.parent
IS_REMOTE = not __name__.endswith(".hub.remote_code")  # Whether this file is itself such a copy.

# One entry module for all, or transformers would load each class from its own copy of the code.
CONFIG_ENTRIES: dict[str, Any] = {
    "auto_map": {
        "AutoConfig": f"{_ENTRY}.PromptCaptionConfig",
        "AutoModel": f"{_ENTRY}.PromptCaptionModel",
        "AutoProcessor": f"{_ENTRY}.PromptCaptionProcessor",
    },
    "custom_pipelines": {
        "image-to-text": {"impl": f"{_ENTRY}.RemotePipeline", "pt": ["AutoModel"], "type": "multimodal"}
    },
}


def add_code(folder: Path) -> None:
    """Make the checkpoint in `folder` load without the package."""
    if IS_REMOTE:
        for path in Path(__file__).parent.glob("*.py"):
            if path.name != "__init__.py":
                shutil.copyfile(path, folder / path.name)
    else:
        for name, source in flat_modules().items():
            (folder / f"{name}.py").write_text(source, encoding="utf-8")
    add_endpoint(folder)
    write_json(folder / CONFIG_FILE, read_json(folder / CONFIG_FILE) | CONFIG_ENTRIES)
    own = {"auto_map": {"AutoProcessor": CONFIG_ENTRIES["auto_map"]["AutoProcessor"]}}
    write_json(folder / PROCESSOR_FILE, read_json(folder / PROCESSOR_FILE) | own)


def read_processor_settings(folder: Path) -> dict[str, Any]:
    """Without the pointer to an export's code, which a checkpoint that the package saves does not have."""
    settings = upgrade_processor(read_json(folder / PROCESSOR_FILE))
    return {key: value for key, value in settings.items() if IS_REMOTE or key != "auto_map"}


def flat_modules() -> dict[str, str]:
    """The entry module and all it imports. The loader has no subpackages, so `hub/cards` is `hub_cards`."""
    sources: dict[str, str] = {}
    waiting: list[tuple[str, ...]] = [(_ENTRY,)]
    while waiting:
        module = waiting.pop()
        name = "_".join(module)
        if module == _LIST_FILES:  # The loader copies only modules, so this one carries the files' text.
            files = runpy.run_path(str(_file(module)))["FILES"]
            sources[name] = f'"""The word lists."""\n\nFILES = {files!r}\n'
        elif name not in sources:
            sources[name], imported = _flatten(module)
            waiting += imported
    # The loader fetches only the files that it sees in a line of this form.
    listing = "".join(f"    from .{name} import *\n" for name in sorted(sources) if name != _ENTRY)
    sources[_ENTRY] += f"\n\nif False:  # Tells transformers which files to fetch.\n{listing}"
    return sources


def _file(module: tuple[str, ...]) -> Path:
    path = _PACKAGE.joinpath(*module)
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _flatten(module: tuple[str, ...]) -> tuple[str, list[tuple[str, ...]]]:
    source = _file(module).read_text(encoding="utf-8")
    package = _file(module).relative_to(_PACKAGE).parent.parts
    lines = source.split("\n")
    imported = []
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom) and node.level]
    for node in sorted(imports, key=lambda node: -node.lineno):
        target = (*package[: len(package) - node.level + 1], *filter(None, (node.module or "").split(".")))
        modules = [alias for alias in node.names if _file((*target, alias.name)).exists()]
        statements = [f"from . import {'_'.join((*target, one.name))} as {one.asname or one.name}" for one in modules]
        imported += [(*target, alias.name) for alias in modules]
        if names := [ast.unparse(alias) for alias in node.names if alias not in modules]:
            # With the space, the loader learns of the files from the entry's list alone, and announces them once.
            statements.append(f"from . {'_'.join(target)} import {', '.join(names)}")
            imported.append(target)
        lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + statement for statement in statements]
    return "\n".join(lines), imported
