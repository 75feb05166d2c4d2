#!/usr/bin/env bash
# Train under Slurm: slurm_train.sh PARTITION CONFIG WORK_DIR [flags of mmda train]
# It passes --resume, so submitting a pre-empted job again carries it on.
set -euo pipefail
usage='usage: slurm_train.sh PARTITION CONFIG WORK_DIR [FLAGS]'
partition=${1:?$usage} config=${2:?$usage} work_dir=${3:?$usage}
per_node=${GPUS_PER_NODE:-8}

exec srun --partition "$partition" --job-name mmda --kill-on-bad-exit=1 \
  --ntasks "${GPUS:-8}" --ntasks-per-node "$per_node" --gres "gpu:$per_node" \
  --cpus-per-task "${CPUS_PER_TASK:-8}" \
  python -m mmda train "$config" --work-dir "$work_dir" --resume --launcher slurm "${@:4}"
