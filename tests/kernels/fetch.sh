#!/bin/sh
# Writes one of Debian's x86-64 kernels to FILE: the newest of its series. apt works from a private
# state, so nothing is installed and the host's sources stay as they are. With
# MODULEs, FILE is a tar archive instead: of that kernel as /vmlinuz, and of those in /modules.
set -eu

name=${1:?usage: fetch.sh NAME FILE [MODULE...]}
file=${2:?usage: fetch.sh NAME FILE [MODULE...]}
shift 2
case $name in
5.10) suite=bullseye packages='image-5\.10\.0-[0-9]+' ;;
6.1) suite=bookworm packages='image-6\.1\.0-[0-9]+' ;;
6.1-rt) suite=bookworm packages='image-6\.1\.0-[0-9]+-rt' ;;
6.12) suite=bookworm packages='image-6\.12\.[0-9]+\+deb12' ;;
trixie) suite=trixie packages='(image|binary)-[0-9.]+\+deb13' ;;
sid) suite=sid packages='binary-[0-9.]+\+deb[0-9]+' ;;
*)
    echo "there is no kernel $name; KERNELS takes all, or 5.10 6.1 6.1-rt 6.12 trixie sid" >&2
    exit 1
    ;;
esac

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
touch "$state/status"

private() {
    program=$1
    shift
    "$program" -qq -o APT::Architecture=amd64 -o APT::Architectures=amd64 \
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::State="$state" -o Dir::State::Lists="$state/lists" \
        -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none "$@"
}

# add_source LABEL SUITE: from the host's mirror of the archive that has this label.
add_source() {
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | head -n 1)
    if [ -z "$mirror" ]; then
        echo "apt knows no $1 archive: make test-kernels needs Debian's package sources" >&2
        exit 1
    fi
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" \
        >>"$state/sources.list"
}

add_source Debian "$suite"
case $suite in
bookworm | trixie) add_source Debian-Security "$suite-security" ;;
esac
private apt-get update
package=$(private apt-cache pkgnames linux- | grep -Ex "linux-$packages-amd64" | sort -V | tail -n 1)
(cd "$state" && private apt-get download "${package:?$suite has no kernel $name}")
mkdir "$state/files"
printf '*/%s.ko\n' "$@" | grep -vF '/.ko' >"$state/wanted" || true
dpkg-deb --fsys-tarfile "$state"/*.deb | tar --extract --directory "$state/files" --wildcards \
    --transform 's,.*/vmlinuz.*,vmlinuz,;s,.*/,modules/,' --files-from "$state/wanted" '*/vmlinuz*'
if [ $# -eq 0 ]; then
    cp "$state/files/vmlinuz" "$file"
else
    tar --create --directory "$state/files" . >"$file"
fi
echo "kernel $name is $package"
