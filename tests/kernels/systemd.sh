#!/bin/sh
# Writes to stdout what a guest needs, beyond its usual initramfs, to boot with a disk and with
# rdinit=/systemd: this machine's systemd, the recorder's service, and the MODULEs from ARCHIVE.
set -eu

archive=${1:?usage: systemd.sh ARCHIVE MODULE...}
shift
contrib=$(dirname "$0")/../../contrib/recorder
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

chmod 755 "$root"
units=$root/etc/systemd/system
mkdir -p "$units" "$root/bin" "$root/usr/bin" "$root/etc/sysusers.d" "$root/var/lib"
tar --extract --file "$archive" --directory "$root" ./modules
printf '/modules/%s.ko\n' "$@" >"$root/modules/order"

find /usr/lib/systemd /lib/systemd -maxdepth 1 -name systemd-executor \
    -exec cp -L --parents -t "$root" {} +
set -- /lib/systemd/systemd "$(command -v systemctl)" "$(command -v systemd-sysusers)"
cp "$1" "$root/"
cp "$2" "$3" "$root/bin/"
ldd "$@" | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -L --parents -t "$root"
ln -s /bin/ratetop "$root/usr/bin/ratetop"
echo ID=guest >"$root/etc/os-release"

cp "$contrib/ratetop-recorder.service" "$units/"
cp "$contrib/ratetop.sysusers" "$root/etc/sysusers.d/ratetop.conf"
printf '[Unit]\n' | tee "$units/sysinit.target" >"$units/basic.target"
printf '[Unit]\nWants=scenario.service\n' >"$units/default.target"
printf '[Service]\nExecStart=/init\nStandardOutput=tty\nOOMPolicy=continue\n' >"$units/scenario.service"
(cd "$root" && find . | cpio --create --format=newc --owner=0:0 --quiet)
