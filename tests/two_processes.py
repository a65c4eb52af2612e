"""What test_processes.py runs both under `accelerate launch` and alone."""

import json
import os
import signal
import sys
from pathlib import Path

import tiny
from safetensors.torch import save_file
from transformers import TrainerCallback

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.cli.main import main

TUNES = ("prompts", "style-lora", "lora", "full")


def train_and_evaluate(checkpoint, photos, folder):
    """23 rows in steps of 4, so that the last step is uneven, and `rare` is absent from all steps but one."""
    rows = [{"image": tiny.photo(seed), "caption": "A dog" + " and a cat" * seed} for seed in range(10)]
    rows[3]["rejected"] = "A tree"
    data, report = {"mine": rows, "rare": rows[:1], "pirate": tiny.SENTENCES[:12]}, {}
    for tune in TUNES:
        arguments = PromptCaptionTrainingArguments(
            output_dir=f"{folder}/{tune}",
            feature_cache_dir=f"{folder}/cache",
            tune=tune,
            global_batch_size=4,
            per_device_train_batch_size=1 if tune == "prompts" else 4,
            per_device_eval_batch_size=3,
            activation_checkpointing=tune in ("full", "style-lora"),
            optim="adamw_torch" if tune == "prompts" else "sgd",  # Adam magnifies the rounding of a zero gradient.
            backbone_learning_rate=0.02,
            weight_decay=0.05,
            use_cpu=True,
            disable_tqdm=True,
        )
        trainer = PromptCaptionTrainer(
            PromptCaptionModel.from_pretrained(checkpoint), arguments, data, {"mine": rows[:7]}
        )
        trainer.train()
        report[tune] = trainer.evaluate() | {"processes": trainer.accelerator.num_processes}
        if trainer.is_world_process_zero():
            weights = {name: weight.detach() for name, weight in trainer.model.named_parameters()}
            save_file(weights, f"{folder}/{tune}.safetensors")
            Path(folder, "report.json").write_text(json.dumps(report))
    return main(["evaluate", str(photos), "--model", str(checkpoint), "--json", "--batch-size", "2", "--device", "cpu"])


def train_until_killed(*command):
    def kill(self, args, state, control, **kwargs):
        if state.global_step == 8:
            os.kill(os.getpid(), signal.SIGKILL)

    TrainerCallback.on_pre_optimizer_step = kill
    return main(command)


if __name__ == "__main__":
    sys.exit(globals()[sys.argv[1]](*sys.argv[2:]))
