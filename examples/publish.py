"""Export a model, caption a photo with the exported code, and then push it if a repo is named.

python examples/publish.py my_model photo.jpg --output exported --repo your-name/captioner
"""

import argparse

from transformers import pipeline

from hf_prompt_caption import PromptCaptionModel

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a folder that training wrote")
parser.add_argument("photo")
parser.add_argument("--output", required=True)
parser.add_argument("--repo", help="it is made private; log in first with `hf auth login`")
args = parser.parse_args()

model = PromptCaptionModel.from_pretrained(args.model)
model.export(args.output)
captioner = pipeline("image-to-text", model=args.output, trust_remote_code=True)
for result in captioner(args.photo, style=model.styles):
    print(f"{result['style']}: {result['generated_text']}")
if args.repo:
    print(model.push_to_hub(args.repo, private=True).commit_url)
