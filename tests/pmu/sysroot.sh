#!/bin/sh
# Unpacks Debian's arm64 kernel, busybox and ratetop's libraries into DIRECTORY. apt works from a
# private state there, so the host's packages and architectures stay as they are.
set -eu

sysroot=$(realpath -m "${1:?usage: sysroot.sh DIRECTORY}")
state=$sysroot.apt
libraries="libncurses-dev libdw-dev libelf-dev libzstd-dev liblzma-dev libinih-dev libpfm4-dev
    libiberty-dev libbpf-dev"

arm64() {
    program=$1
    shift
    "$program" -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State="$state" -o Dir::State::Lists="$state/lists" \
        -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none "$@"
}

rm -rf "$sysroot" "$state"
mkdir -p "$sysroot" "$state/lists/partial" "$state/cache/archives/partial"
touch "$state/status"

arm64 apt-get update
kernel=$(arm64 apt-cache depends linux-image-cloud-arm64 | awk '/Depends: linux-image/ { print $2 }')
if [ -z "$kernel" ]; then
    echo "apt offers no linux-image-cloud-arm64: make test-pmu needs Debian's package sources" >&2
    exit 1
fi
# shellcheck disable=SC2086 # a list of words
arm64 apt-get install --yes --download-only --no-install-recommends $libraries busybox-static
(cd "$state" && arm64 apt-get download "$kernel")

for package in "$state"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$sysroot"
done
dpkg-deb --fsys-tarfile "$state"/linux-image-*.deb |
    tar --extract --to-stdout --wildcards './boot/vmlinuz-*' >"$sysroot/kernel.part"

# An absolute link would lead the linker to the host's files.
find "$sysroot" -type l -lname '/*' | while read -r link; do
    ln -sfn "$sysroot$(readlink "$link")" "$link"
done

rm -rf "$state"
mv "$sysroot/kernel.part" "$sysroot/kernel"
