"""Model cards for an export and for a single style."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from huggingface_hub import ModelCardData

from ..versions import LEAST_VERSIONS

CARD_FILE = "README.md"
Styles = Mapping[str, Mapping[str, Any]]  # What each style's `style.json` holds.

_FIGURES = {"cider": "CIDEr", "bleu_4": "BLEU-4", "style_rate": "in style (%)", "validation_loss": "validation loss"}
_LIBRARIES = ", ".join(f"{name} {least}" for name, least in LEAST_VERSIONS.items())
_LIMITS = """## Limits

Captions can be wrong, and may guess a person's sex or age from appearance. A voice gives opinions and claims that the
photo may not support. Read captions before you publish them, above all those of people or of goods for sale.
"""


class ExportSettings(Protocol):
    """What a card says of a `PromptCaptionConfig`."""

    backbone: str
    dual_encoder: str | None
    included: list[str]
    fine_tuned: bool


def model_card(repo_id: str, config: ExportSettings, styles: Styles, license: str | None) -> str:
    frozen = [name for name in (config.backbone, config.dual_encoder) if name]
    relation = "finetune" if config.fine_tuned else "adapter"
    whole = len(config.included) == len(frozen)
    where = "They are included, and keep" if whole else "Those not included are downloaded on first use. They keep"
    drafts = {style["rewords"]["style"] for style in styles.values() if style["rewords"]}
    voices = [name for name in styles if name not in drafts]
    shown = (voices or list(styles))[-1]
    return f"""{_header(frozen[0], relation, license, library_name="transformers", pipeline_tag="image-to-text")}

# {_text(repo_id)}

An image captioner with a choice of styles, made with hf_prompt_caption from {_names(frozen)}.
{where} their own licences.

```python
from transformers import pipeline

captioner = pipeline("image-to-text", model={json.dumps(repo_id)}, trust_remote_code=True, style="{shown}")
captioner("photo.jpg")
```

It needs at least Python 3.11, {_LIBRARIES}.
{_further_needs(styles)}The rest of its code is in this repo.

{_styles_section(styles)}
{_LIMITS}"""


def _further_needs(styles: Styles) -> str:
    reading = [f"`{name}`" for name, style in styles.items() if "writing" in style["reads"]]
    chosen = [f"`{name}`" for name, style in styles.items() if style["second_style"]]
    needs = ""
    if reading:
        needs += f"To read writing, as {', '.join(reading)} do, it also needs `rapidocr` and `onnxruntime`.\n"
    if chosen:
        needs += f"{', '.join(chosen)} and their voices also use the model that `second/config.json` names.\n"
    return needs


def style_card(repo_id: str, backbone: str, styles: Styles, license: str | None) -> str:
    (style,) = styles.values()
    # Not "peft", for which the Hub would show code that loads the prompt alone.
    return f"""{_header(backbone, "adapter", license, library_name="hf_prompt_caption")}

# {_text(repo_id)}

One caption style for hf_prompt_caption, made for {_names([backbone])}.

```python
import hf_prompt_caption
from transformers import pipeline

# Unless it was learned in the default checkpoint, add model= with the one that it was learned in.
captioner = pipeline("image-to-text")
name = captioner.model.load_style({json.dumps(repo_id)})
captioner("photo.jpg", style=name)
```

{_styles_section(styles)}
{_peft_section(repo_id) if style["text"] is None else ""}{_LIMITS}"""


def _peft_section(repo_id: str) -> str:
    return f"""## Without the package

The files are in PEFT's format, but `PeftModel.from_pretrained` alone does not give this style's captions.

- It loads the prompt, and silently leaves out any LoRA. If there is a `lora` folder here, merge that first:

  ```python
  from peft import PeftModel

  model = PeftModel.from_pretrained(model, {json.dumps(repo_id)}, subfolder="lora").merge_and_unload()
  model = PeftModel.from_pretrained(model, {json.dumps(repo_id)})
  ```

- That is right only for SmolVLM, with one photo at a time and `do_image_splitting=False`. On other backbones, such as
  Qwen-VL, PEFT puts the prompt at other positions, and gives other words with no warning.
- Only the package adds the names that it sees in the photo, the caption that a voice rewords, the style's decoding
  settings, and the guard against unkind words. An export of the whole model has all that, and needs no package.

"""


def _header(backbone: str, relation: str, license: str | None, **fields: Any) -> str:
    # The backbone alone: the Hub reads two base models as a merge of them.
    if not os.path.isabs(backbone):
        fields |= {"base_model": backbone, "base_model_relation": relation}
    data = ModelCardData(license=license, tags=["prompt-caption"], **fields)
    return f"---\n{data.to_yaml()}\n---"


def _text(value: object) -> str:
    """Users' words, such that Markdown shows them and does not act on them."""
    return re.sub(r"[\\`*_\[\]<>|&#$~]", lambda found: f"&#{ord(found[0])};", " ".join(str(value).split()))


def _names(frozen: Sequence[str]) -> str:
    return " and ".join(_text(os.path.basename(name) if os.path.isabs(name) else name) for name in frozen)


def _styles_section(styles: Styles) -> str:
    lines = ["## Styles", "", "| Style | What it writes | Learned from | Terms of that data | Measured |"]
    lines.append("|---|---|---|---|---|")
    for name, style in styles.items():
        runs = style["training"]
        unlearned = f'the text "{style["text"]}".' if style["text"] else "untrained."
        data = " ".join(dict.fromkeys(map(_data, runs))) or f"Nothing: it is {unlearned}"
        terms = " ".join(dict.fromkeys(run.get("terms") or f"Not stated for {_amount(run)}." for run in runs))
        measured = _measured(runs[-1].get("metrics", {})) if runs else ""
        cells = [style["description"], data, terms, measured or "Not measured."]
        lines.append(f"| `{name}` | {' | '.join(map(_text, cells))} |")
    return "\n".join(lines) + "\n"


def _amount(run: Mapping[str, Any]) -> str:
    return " and ".join(f"{run[kind]} {kind}" for kind in ("photos", "sentences") if run.get(kind))


def _data(run: Mapping[str, Any]) -> str:
    return str(run.get("data") or f"{_amount(run)}.")


def _measured(metrics: Mapping[str, Any]) -> str:
    figures = [f"{label} {metrics[key]:.4g}" for key, label in _FIGURES.items() if metrics.get(key) is not None]
    return ", ".join(figures) + (f" on {metrics['on']}." if "on" in metrics else "")
