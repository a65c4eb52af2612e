"""The versions that an export asks for."""

import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from hf_prompt_caption.versions import LEAST_VERSIONS, check_versions, requirement


def test_an_export_asks_for_what_the_package_does(model, tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = set(map(requirement, ("torch", "transformers", "peft", "pillow")))
    assert needed <= set(project["dependencies"])
    model.export(tmp_path)
    assert needed <= set((tmp_path / "requirements.txt").read_text().split())
    assert f"torch {LEAST_VERSIONS['torch']}" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize(
    ("module", "library", "old", "new"),
    [
        ("torch", "torch", "2.9.1+cu128", "2.13.0a0+git1234"),
        ("PIL", "pillow", "11.0.0", "12.0.0"),
        ("peft", "peft", "0.9.0", "1.0.dev0"),
    ],
)
def test_an_old_library_is_named(monkeypatch, module, library, old, new):
    monkeypatch.setattr(import_module(module), "__version__", new)
    check_versions()
    monkeypatch.setattr(import_module(module), "__version__", old)
    with pytest.raises(ImportError, match=f"needs {library} {LEAST_VERSIONS[library]} or newer, but {old[:5]}"):
        check_versions()
