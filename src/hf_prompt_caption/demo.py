"""A page that shows every style of a photo side by side.

`prompt-caption demo` serves it. As `app.py`, the same file is a Hugging Face Space, whose model is the variable
PROMPT_CAPTION_MODEL.
"""

import html
import os
from typing import Any

import gradio as gr

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline, bundled

MAX_UPLOAD = "100mb"
_CSS = """
#captions .styles { display: grid; grid-template-columns: repeat(auto-fill, minmax(210px, 1fr)); gap: 12px }
#captions section { border: 1px solid var(--border-color-primary); border-radius: 8px; padding: 10px 14px }
#captions h3 { margin: 0 0 4px; color: var(--color-accent) } #captions p { margin: 0; overflow-wrap: anywhere }
"""


def _cards(results: list[dict[str, Any]]) -> str:
    def card(result: dict[str, Any]) -> str:
        missing = ", ".join(result.get("missing_entities", ()))
        note = f"<small>Lacks: {html.escape(missing)}</small><br>" if missing else ""
        note += f"<small class=sure>{result['confidence']:.0%} sure</small>"
        style, text = html.escape(result["style"]), html.escape(result["generated_text"])
        return f"<section><h3>{style}</h3><p>{text}</p>{note}</section>"

    return f'<div class="styles">{"".join(map(card, results))}</div>'


def build(captioner: PromptCaptionPipeline) -> gr.Blocks:
    def caption(path: str | None, typed: str = "", retrieved: str | None = None) -> tuple[Any, ...]:
        if path is None:
            raise gr.Error("Drop a photo first.", print_exception=False)
        # Names left as they were found stay a hint. Edited ones are steered into the captions.
        edited = retrieved is not None and typed.strip() != retrieved
        try:
            named = typed.split(",") if edited else None
            results = captioner(path, style=captioner.model.styles, entities=named, confidence=True)
        except (OSError, ValueError) as error:
            raise gr.Error(html.escape(str(error).replace(path, "the file")), print_exception=False) from error
        names, scores = results[0]["entities"], results[0]["entity_scores"]
        found = ", ".join(names)
        return _cards(results), found, dict(zip(names, scores, strict=True)) or None, retrieved if edited else found

    with gr.Blocks(title="Prompt captions", analytics_enabled=False, delete_cache=(3600, 3600)) as page:
        gr.Markdown("# One photo, every style\nDrop a photo. Then edit its entities to change what the captions name.")
        retrieved = gr.State("")
        with gr.Row():
            with gr.Column(scale=1):
                # The file as it was saved, so that the package's own loader sees it.
                photo = gr.Image(type="filepath", image_mode=None, sources=["upload", "clipboard"], label="Photo")
                entities = gr.Textbox(label="Entities, between commas", elem_id="entities", max_length=2000)
                again = gr.Button("Caption again", variant="primary")
                scores = gr.Label(label="Scores", show_heading=False, elem_id="scores")
            with gr.Column(scale=2):
                captions = gr.HTML(elem_id="captions", min_height=200)
        outputs = [captions, entities, scores, retrieved]
        photo.upload(caption, photo, outputs)
        photo.clear(lambda: ("", "", None, ""), None, outputs)
        gr.on([again.click, entities.submit], caption, [photo, entities, retrieved], outputs)
    return page


def serve(captioner: PromptCaptionPipeline, **options: Any) -> None:
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # No font from the web.
    build(captioner).launch(theme=theme, css=_CSS, max_file_size=MAX_UPLOAD, share=False, footer_links=[], **options)


if __name__ == "__main__":
    serve(
        PromptCaptionPipeline(PromptCaptionModel.from_pretrained(os.environ.get("PROMPT_CAPTION_MODEL") or bundled()))
    )
