#!/usr/bin/env bash
# Trains the shipped weights: recipe/train.sh DATA WORK tmem_unet|msunet [SETTING...]
# The same command resumes a run that was stopped. `--steps_per_epoch 1` tries the script out.
set -euo pipefail
data=$1 work=$2 model=$3 settings=("${@:4}")
root=$(dirname "$0")/..
# Training starts from the weights of an earlier commit, whose own recipe/train.sh made them.
case $model in
    tmem_unet) earlier=39be91c epochs=90 learning_rate=0.003 seed=2 ;;
    msunet) earlier=888eb6b epochs=90 learning_rate=0.003 seed=2 ;;
    *) echo "The model is tmem_unet or msunet." >&2 && exit 2 ;;
esac
# glibc would hand each large tensor back to the system, and fault it in again at the next step.
export MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000

if [ ! -e "$work/data/complete" ]; then
    python "$root/recipe/prepare.py" "$data" "$work/data"
    touch "$work/data/complete"
fi
mkdir -p "$work/earlier"
git -C "$root" archive "$earlier" "bundles/$model/models" | tar -x -C "$work/earlier"
python "$root/recipe/add_new_parts.py" "$root/bundles/$model" "$work/earlier/bundles/$model/models/model.pt" \
    "$work/$model-start.pt"

python -m monai.bundle run training --config_file "$root/bundles/$model/configs/train.json" \
    --dataset_dir "['$work/data/acdc','$work/data/sunnybrook','$work/data/children']" --label_ids '[1,2,3]' \
    --excluded_patients '(patient.|child)[0-9][05]' --folds 1 \
    --initial_weights "$work/$model-start.pt" --keep_unlabelled False --seed $seed \
    --epochs $epochs --learning_rate $learning_rate --output_dir "$work/$model" "${settings[@]}"
