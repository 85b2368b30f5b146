#!/bin/bash
#SBATCH --job-name=septum
#SBATCH --array=0-2
#SBATCH --cpus-per-task=1
# Each task of the array takes its share of the inputs: `sbatch array.sbatch data/*.csv`.
# Submit it again after a time-out, with any size of array, and only what is missing is done.
# For GPUs, add `#SBATCH --gpus-per-task=1` and `-c cuda`.

srun septum run clue "$@" -p dc=3 -p rhoc=20 \
    -o out --report 'reports/{shard}.json' --shard auto --resume --keep-going
