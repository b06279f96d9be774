#!/bin/sh
# Usage: old-systems.sh prepare DIRECTORY | build DIRECTORY SYSTEM
#
# Debian 11 is the real one, in a chroot, so this needs root. The other two are stood in for by
# conda-forge's builds of their compiler, with RHEL 8's glibc 2.28 and Linux 4.18 headers, and with
# the oldest elfutils, zstd and ncurses that either has. Their other libraries are Debian 11's,
# with libiberty's headers laid out as that system has them.
set -eu

directory=${2:?usage: old-systems.sh prepare DIRECTORY | build DIRECTORY SYSTEM}
debian=$directory/debian
# Old compilers warn of things that are right, so only what points to a missing interface is fatal.
flags="-O1 -Werror=implicit-function-declaration -Wno-missing-field-initializers"
unset MAKEFLAGS MFLAGS

prepare() {
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    rm -rf "$debian"
    mkdir -p "$directory"
    mmdebstrap --quiet --variant=apt --include="gcc make libc6-dev pkg-config libncurses-dev
        libpfm4-dev libdw-dev libelf-dev libiberty-dev libzstd-dev liblzma-dev libinih-dev
        libcapstone-dev libbpf-dev" bullseye "$debian" "deb $mirror bullseye main"
}

build_in_chroot() {
    rm -rf "$debian/ratetop/src" "$debian/ratetop/ui" "$debian/ratetop/contrib"
    mkdir -p "$debian/ratetop"
    tar --create Makefile src ui contrib | tar --extract --directory "$debian/ratetop"
    chroot "$debian" make -s -k -j"$(nproc)" -C /ratetop CFLAGS="$flags"
    program=$debian/ratetop/build/ratetop
    libraries=$debian/usr/lib/x86_64-linux-gnu
}

# Red Hat puts these straight into /usr/include, and its binutils 2.30 has no callback for Rust.
lay_out_libiberty_as_rhel_8() {
    cp "$debian/usr/include/libiberty/ansidecl.h" "$debian/usr/include/libiberty/libiberty.h" "$1"
    sed 's/rust_demangle_callback/absent_from_rhel_8/' "$debian/usr/include/libiberty/demangle.h" \
        >"$1/demangle.h"
}

# build_with_conda NAME GCC_VERSION
build_with_conda() {
    tools=$directory/$1/tools
    borrowed=$directory/$1/borrowed
    [ -d "$tools" ] || micromamba create --quiet --yes --prefix "$tools" --channel conda-forge \
        "gcc_impl_linux-64=$2" sysroot_linux-64=2.28 kernel-headers_linux-64=4.18 \
        elfutils=0.176 zstd=1.4.4 ncurses=6.1 xz
    # Red Hat added this header of Linux 5.6 to its own; Ubuntu's are from 5.4.
    [ "$1" = rhel-8 ] || rm -f "$tools"/*/sysroot/usr/include/linux/openat2.h
    rm -rf "$borrowed"
    mkdir -p "$borrowed"
    if [ "$1" = rhel-8 ]; then
        lay_out_libiberty_as_rhel_8 "$borrowed"
    else
        ln -s "$debian/usr/include/libiberty" "$borrowed/"
    fi
    for file in include/perfmon include/ini.h lib/x86_64-linux-gnu/libiberty.a \
        lib/x86_64-linux-gnu/libinih.a; do
        ln -sfn "$debian/usr/$file" "$borrowed/"
    done
    make -s -k -j"$(nproc)" BUILD="$directory/$1/build" CC="$tools/bin/x86_64-conda-linux-gnu-gcc" \
        CFLAGS="$flags" BPF=no CAPSTONE=no PKG_CONFIG=true \
        CPPFLAGS="-isystem $tools/include -isystem $tools/include/ncursesw -isystem $borrowed" \
        LIBS="-L$tools/lib -Wl,-rpath,$tools/lib -L$borrowed -lncursesw -ltinfow -ldw -lelf -lzstd \
            -llzma -linih -liberty -lm -ldl -pthread"
    program=$directory/$1/build/ratetop
    libraries=
}

case $1 in
prepare) prepare ;;
build)
    case $3 in
    debian-11) build_in_chroot ;;
    ubuntu-20.04) build_with_conda "$3" 9 ;;
    rhel-8) build_with_conda "$3" 8 ;;
    esac
    LD_LIBRARY_PATH=$libraries "$program" -j -e page-faults -- true | grep -q '"page-faults":[1-9]'
    echo "$3: builds, and counts"
    ;;
esac
