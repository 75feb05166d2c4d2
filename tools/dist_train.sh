#!/usr/bin/env bash
# Train with several processes: dist_train.sh CONFIG PROCESSES [flags of mmda train]
# On several machines, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
usage='usage: dist_train.sh CONFIG PROCESSES [FLAGS]'
config=${1:?$usage} processes=${2:?$usage}

if [ "${NNODES:-1}" = 1 ]; then
  meeting=(--rdzv-backend c10d --rdzv-endpoint "127.0.0.1:${PORT:-0}" --local-addr 127.0.0.1)
else
  meeting=(--nnodes "$NNODES" --node-rank "$NODE_RANK" --master-addr "$MASTER_ADDR" --master-port "${PORT:-29500}")
fi
exec python -m torch.distributed.run "${meeting[@]}" --nproc-per-node "$processes" \
  -m mmda train "$config" --launcher pytorch "${@:3}"
