"""Refusing a transformers that is too old, on import. Nothing else checks that for a Hub export."""

import transformers

LEAST_TRANSFORMERS = "5.27"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


if _numbers(transformers.__version__) < _numbers(LEAST_TRANSFORMERS):
    raise ImportError(
        f"This model needs transformers {LEAST_TRANSFORMERS} or newer, but {transformers.__version__} is installed. "
        f"Run: pip install --upgrade 'transformers>={LEAST_TRANSFORMERS},<6'"
    )
