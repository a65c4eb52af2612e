"""Refusing libraries that are too old, on import. Nothing else checks that for a Hub export."""

import re
from importlib import import_module

# As in pyproject.toml. peft is last, since importing it may fail on an old transformers or torch.
LEAST_VERSIONS = {"transformers": "5.27", "torch": "2.13", "pillow": "11.3", "peft": "0.22"}
_MODULES = {"pillow": "PIL"}


def requirement(library: str) -> str:
    most = ",<6" if library == "transformers" else ""
    return f"{library}>={LEAST_VERSIONS[library]}{most}"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def check_versions() -> None:
    for library, least in LEAST_VERSIONS.items():
        installed = import_module(_MODULES.get(library, library)).__version__
        if _numbers(installed) < _numbers(least):
            raise ImportError(
                f"This model needs {library} {least} or newer, but {installed} is installed. "
                f"Run: pip install --upgrade '{requirement(library)}'"
            )


check_versions()
