#!/bin/sh
# Usage: bpf-obstacle.sh CLANG PKG_CONFIG
# Prints why the bpf source cannot be built and what to do, or nothing if it can.
set -eu

if ! version=$($2 --modversion libbpf 2>/dev/null); then
    echo "libbpf is not installed. Run 'make deps all'"
elif ! $2 --atleast-version=1.0 libbpf; then
    echo "libbpf is $version, and 1.0 is needed. Install a newer one and name the folder of its" \
        "libbpf.pc in PKG_CONFIG_PATH, or run 'make deps portable' on Debian 12 or Ubuntu 24.04" \
        "and copy that file here"
elif ! $1 --version >/dev/null 2>&1; then
    echo "$1 is not installed. Run 'make deps all', or name another, as in CLANG=clang-14"
fi
