#!/usr/bin/env bash
# ConCap's seven styles on BLIP at full size: concap.sh KARPATHY.json PHOTOS TEXTCAPS.json
# Both files' photo paths start from the folder PHOTOS.
set -euo pipefail

accelerate launch --config_file "$(dirname "$0")/../accelerate/multi_gpu.yaml" -m hf_prompt_caption train \
    --preset concap --backbone Salesforce/blip-image-captioning-large \
    --data "$1" --images "$2" --style "text=$3" --output concap
prompt-caption evaluate "$1" --images "$2" --split test --model concap
