#!/bin/sh
# Writes to stdout an initramfs of busybox, RATETOP, and the PROGRAMs with their libraries. It has
# none of ratetop's libraries and no terminfo.
set -eu

ratetop=${1:?usage: initramfs.sh RATETOP PROGRAM...}
shift
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

chmod 755 "$root"
mkdir "$root/bin"
cp "$(dirname "$0")/../harness/guest_init.sh" "$root/init"
set -- "$@" "$(command -v busybox)" "$(command -v script)" "$(command -v setpriv)"
cp "$ratetop" "$@" "$root/bin/"
ldd "$@" 2>/dev/null | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -L --parents -t "$root"
(cd "$root" && find . | cpio --create --format=newc --owner=0:0 --quiet)
