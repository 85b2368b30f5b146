#!/bin/sh
# Runs the kernel on the sample, and compares. Flags go to septum: `sh test.sh --backend cuda`.
set -e
cd "$(dirname "$0")"
septum run workflow.toml sample.csv --quiet "$@" | diff expected.csv -
echo passed
