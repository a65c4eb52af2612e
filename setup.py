import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
SOURCE = (HERE / "src" / "hf_prompt_caption" / "__init__.py").read_text(encoding="utf-8")
DEMO = ["gradio>=6.34,<7"]
TESTS = ["hypothesis", "playwright", "pytest", "pytest-xdist", "scikit-image", "scikit-learn"]
OPENVINO = ["openvino>=2026.5"]
HEIC = ["pillow-heif>=1.0"]

setup(
    name="hf_prompt_caption",
    version=re.findall(r'^__version__ = "(.+)"', SOURCE, re.MULTILINE)[0],
    description="Controllable image captioning for transformers: learned style prompts and entity hard prompts",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"hf_prompt_caption": ["py.typed", "*/*.json", "demo_files/*", "checkpoints/**/*"]},
    python_requires=">=3.11",
    install_requires=[
        "accelerate>=1.16",
        "datasets>=5.2",
        "evaluate>=0.4.6",
        "filelock>=3.13",
        "huggingface_hub>=2.8",
        "numpy>=2",
        "peft>=0.22",
        "pillow>=11",
        "protobuf>=4",  # With sentencepiece, for SigLIP's tokenizer.
        "sacrebleu>=2.4",
        "safetensors>=0.4",
        "sentencex>=1.0",
        "sentencepiece>=0.2",
        "tokenizers>=0.22",
        "torch>=2.13",
        "tqdm>=4.66",
        "transformers>=5.27,<6",
    ],
    extras_require={
        "demo": DEMO,
        "dev": [*DEMO, *HEIC, *OPENVINO, *TESTS, "mypy", "ruff"],
        "heic": HEIC,
        "openvino": OPENVINO,
        "toolkit": ["pycocoevalcap>=1.2"],
    },
    entry_points={"console_scripts": ["prompt-caption = hf_prompt_caption.cli.main:main"]},
)
