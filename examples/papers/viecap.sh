#!/usr/bin/env bash
# ViECap on COCO at full size: viecap.sh TRAINING_CAPTIONS.txt COCO_CLASS_NAMES.txt KARPATHY.json COCO_PHOTOS
set -euo pipefail

accelerate launch --config_file "$(dirname "$0")/../accelerate/multi_gpu.yaml" -m hf_prompt_caption train \
    --preset viecap-coco --style "factual=$1" --vocabulary "$2" --output viecap
prompt-caption evaluate "$3" --images "$4" --split test --model viecap
