"""Train ConCap's six styles jointly, with a shared LoRA, on any number of processes. Run it again to resume.

accelerate launch --config_file examples/accelerate/multi_gpu.yaml examples/fine_tune.py captioned_photos --output joint
"""

import argparse
from pathlib import Path

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments, bundled

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a file, a folder or a Hub data set of captioned photos")
parser.add_argument("--output", type=Path, required=True)
parser.add_argument("--model", default=bundled())
args = parser.parse_args()
if (args.output / "config.json").exists():
    parser.error(f"{args.output} already holds a model.")

settings = PromptCaptionTrainingArguments(
    args.output,
    concap_splits=True,
    tune="lora",
    global_batch_size=64,
    per_device_train_batch_size=8,
    activation_checkpointing=True,
    save_steps=200,
)
trainer = PromptCaptionTrainer(PromptCaptionModel.from_pretrained(args.model), settings, train_dataset=args.data)
trainer.train(resume_from_checkpoint=any(args.output.glob("checkpoint-*/trainer_state.json")))
trainer.save_model()
