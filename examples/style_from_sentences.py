"""Learn a voice from a file of sentences, and caption a photo in it.

python examples/style_from_sentences.py examples/voices/pirate.txt photo.jpg --output pirate
"""

import argparse
from pathlib import Path

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments, bundled

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sentences", type=Path)
parser.add_argument("photo")
parser.add_argument("--output", required=True, help="a new folder for the style")
parser.add_argument("--model", default=bundled())
args = parser.parse_args()
if Path(args.output).exists():
    parser.error(f"{args.output} exists.")

name = args.sentences.stem
model = PromptCaptionModel.from_pretrained(args.model)
settings = PromptCaptionTrainingArguments(args.output, style=name, sample_photos=[args.photo], save_strategy="no")
PromptCaptionTrainer(model, settings, train_dataset=args.sentences).train()
model.save_style(name, args.output)
print(f"Saved. Add it to a model with model.load_style({args.output!r}).")
