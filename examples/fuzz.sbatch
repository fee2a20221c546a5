#!/usr/bin/env bash
# One shard of a hunt for each task of a Slurm job array. All share one corpus, on a file system that every node sees.
#
#   sbatch --array=0-15 --gpus=1 fuzz.sbatch my_kernel.cu corpus [more flags of fuzz]
#   fp4check merge corpus --json report.json
#
# A task hunts until shortly before its time limit. One that is requeued, or submitted again, goes on where it was.
# FP4CHECK names the command if it is not on PATH. To repeat some tasks of an array, set SHARDS to that array's size.
#SBATCH --job-name=fp4check
#SBATCH --time=01:00:00
#SBATCH --cpus-per-task=4
#SBATCH --signal=B:TERM@60
#SBATCH --requeue
#SBATCH --output=fp4check-%A-%a.log
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 2)) || [[ -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
  echo "usage: sbatch --array=0-N fuzz.sbatch KERNEL CORPUS [FLAG...]" >&2
  exit 2
fi
kernel=$1 corpus=$2
shift 2
limit=(--time 1e9) # Slurm's signal ends it first.
[[ ! " $* " =~ \ --(time|cases)[\ =] ]] || limit=()

exec "${FP4CHECK:-fp4check}" fuzz "$kernel" --corpus "$corpus" "${limit[@]}" "$@" \
  --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
