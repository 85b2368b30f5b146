#!/bin/sh
# Runs the kernel on the sample, and compares. Flags go to septum: `sh test.sh --backend cuda`.
set -e
cd "$(dirname "$0")"
# An empty `plugins` keeps an installed copy of this plugin out of the test.
septum run workflow.toml sample.csv --quiet --set plugins= "$@" | diff expected.csv -
echo passed
