#!/bin/sh
# Writes to stdout an initramfs of busybox, the PROGRAMs and the libraries that they need.
set -eu

sysroot=${1:?usage: initramfs.sh SYSROOT PROGRAM...}
shift
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

from_sysroot() {
    find "$sysroot" -name "$1" -xtype f -print -quit
}

add_libraries_of() {
    readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | while read -r library; do
        if [ ! -e "$root/lib/$library" ]; then
            cp "$(from_sysroot "$library")" "$root/lib/"
            add_libraries_of "$root/lib/$library"
        fi
    done
}

chmod 755 "$root"
mkdir "$root/bin" "$root/lib"
cp "$(dirname "$0")/../harness/guest_init.sh" "$root/init"
cp "$(find "$sysroot" -path '*/bin/busybox')" "$@" "$root/bin/"
cp "$(from_sysroot ld-linux-aarch64.so.1)" "$root/lib/"
cp "$(from_sysroot libpfm.so.4)" "$root/lib/" # loaded on demand
for program; do
    add_libraries_of "$program"
done
aarch64-linux-gnu-strip --strip-debug "$root"/bin/ratetop
(cd "$root" && find . | cpio --create --format=newc --owner=0:0 --quiet)
