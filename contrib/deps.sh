#!/bin/sh
# Installs the packages that the given make goals need and that are missing.
# Usage: deps.sh [GOAL...]    What it takes to build is always included.
set -eu

# "-" means that the distribution needs no such package, or has none.
# "extras" are for tests that skip without them; they are large, so only CI asks for them.
table() {
    cat <<'END'
group   apt                       dnf                 pacman
build   gcc                       gcc                 gcc
build   libc6-dev                 glibc-devel         -
build   pkg-config                pkgconf-pkg-config  pkgconf
build   libncurses-dev            ncurses-devel       ncurses
build   libpfm4-dev               libpfm-devel        libpfm
build   libdw-dev                 elfutils-devel      libelf
build   libelf-dev                -                   -
build   libiberty-dev             binutils-devel      binutils
build   libzstd-dev               libzstd-devel       zstd
build   liblzma-dev               xz-devel            xz
build   libinih-dev               inih-devel          libinih
build   libcapstone-dev           capstone-devel      capstone
build   libbpf-dev                libbpf-devel        libbpf
build   clang                     clang               clang
static  libbz2-dev                -                   -
static  ncurses-bin               -                   -
test    libcmocka-dev             libcmocka-devel     cmocka
test    -                         libasan             -
test    -                         libubsan            -
test    -                         glibc-static        -
test    python3-pytest            python3-pytest      python-pytest
test    python3-pytest-xdist      python3-pytest-xdist python-pytest-xdist
test    tmux                      tmux                tmux
test    util-linux                util-linux          util-linux
test    locales                   glibc-locale-source -
test    xz-utils                  xz                  -
test    strace                    strace              strace
test    iproute2                  iproute             iproute2
test    mount                     util-linux          util-linux
test    sysstat                   sysstat             sysstat
test    g++                       gcc-c++             -
test    lld                       lld                 lld
test    perl-base                 perl-interpreter    perl
extras  mold                      mold                mold
extras  zsh                       zsh                 zsh
extras  fish                      fish                fish
extras  man-db                    man-db              man-db
extras  prometheus                -                   prometheus
extras  prometheus-node-exporter  -                   prometheus-node-exporter
bench   htop                      htop                htop
bench   atop                      atop                atop
bench   postgresql                postgresql-contrib  postgresql
bench   iotop-c                   iotop-c             iotop-c
bench   nethogs                   nethogs             nethogs
bench   linux-perf                perf                perf
bench   python3-pyte              python3-pyte        python-pyte
servers nginx                     nginx               nginx
servers redis-server              redis               -
servers postgresql                postgresql-server   postgresql
servers -                         postgresql-contrib  -
servers wrk                       -                   -
servers nftables                  nftables            nftables
java    default-jdk-headless      java-latest-openjdk-devel jdk-openjdk
browser chromium                  chromium            chromium
browser chromium-driver           chromedriver        -
browser python3-selenium          python3-selenium    python-selenium
runtime golang-go                 golang              go
runtime rustc                     rust                rust
runtime default-jdk-headless      java-latest-openjdk-devel jdk-openjdk
runtime nodejs                    nodejs              nodejs
runtime perl                      perl                perl
runtime librados2-dbg             -                   -
pmu     qemu-system-arm           -                   -
pmu     gcc-aarch64-linux-gnu     -                   -
pmu     libc6-dev-arm64-cross     -                   -
guest   cpio                      -                   -
kernels qemu-system-x86           -                   -
kernels busybox-static            -                   -
kernels systemd                   -                   -
kernels e2fsprogs                 -                   -
kernels debian-archive-keyring    -                   -
lint    clang-format              clang-tools-extra   -
lint    clang-tidy                -                   -
lint    shellcheck                ShellCheck          shellcheck
lint    flake8                    python3-flake8      flake8
old     mmdebstrap                -                   -
fuzz    libclang-rt-dev           compiler-rt         compiler-rt
deb     build-essential           -                   -
deb     debhelper                 -                   -
END
}

groups_of() {
    case $1 in
    test | test-programs | soak | screenshot) echo test ;;
    bench) echo test bench servers ;;
    test-flamegraph) echo test browser ;;
    bench-profiles) echo test bench runtime ;;
    test-servers) echo test servers ;;
    diagnose) echo test servers java guest kernels ;;
    test-pmu) echo test guest pmu ;;
    test-kernels) echo test guest kernels ;;
    lint) echo test lint ;;
    fuzz | fuzz-*) echo test fuzz ;;
    check-old | check-*-[0-9]*) echo old ;;
    portable) echo static ;;
    deb | extras) echo "$1" ;;
    esac
}

find_manager() {
    for candidate in apt-get dnf pacman; do
        if command -v "$candidate" >/dev/null; then
            echo "$candidate"
            return
        fi
    done
}

# packages COLUMN GROUPS
packages() {
    table | awk -v column="$1" -v groups=" $2 " \
        'index(groups, " " $1 " ") && $column != "-" && !seen[$column]++ { printf "%s ", $column }'
}

is_installed() {
    case $manager in
    apt-get) dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed ;;
    dnf) rpm -q --whatprovides "$1" >/dev/null ;;
    pacman) pacman -T "$1" >/dev/null ;;
    esac
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "deps: there is no sudo here; as root, run: $*" >&2
        exit 1
    fi
}

# RHEL and its rebuilds keep libbpf-devel, inih-devel and others in a repository that is off by
# default: CodeReady Builder. It is turned on for this one command.
builder_repository_options() {
    dnf repolist --disabled 2>/dev/null | awk '
        $1 ~ /^(crb|powertools|ol[0-9]+_codeready_builder)$/ ||
        $1 ~ /^codeready-builder-for-rhel-[0-9]+-[a-z0-9_]+-rpms$/ { print "--enablerepo=" $1 }'
}

install_with_dnf() {
    # shellcheck disable=SC2046 # each line is one option
    as_root dnf install $(builder_repository_options) -y "$@" && return
    echo "deps: on RHEL, some of these need the CodeReady Builder (CRB) repository, and some EPEL." \
        "Add those, then run this again." >&2
    return 1
}

# Debian starts a server as it installs it, and at each boot. The tests start their own.
hold_services() {
    policy=/usr/sbin/policy-rc.d
    [ ! -e "$policy" ] || return 0
    trap 'as_root rm -f "$policy"' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
}

install_with_apt() {
    case "$groups " in *" servers "* | *" extras "*) hold_services ;; esac
    # One broken source need not stop us: the install says if it lacks anything.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
    for package; do
        [ ! -x "/etc/init.d/$package" ] || as_root update-rc.d "$package" disable
    done
}

install_packages() {
    case $manager in
    apt-get) install_with_apt "$@" ;;
    dnf) install_with_dnf "$@" ;;
    pacman) as_root pacman -S --needed --noconfirm "$@" ;;
    esac
}

groups=build
for goal; do
    groups="$groups $(groups_of "$goal")"
done
case "$groups " in *" test "*) groups="$groups static" ;; esac # the tests build make portable

manager=$(find_manager)
case $manager in
apt-get) wanted=$(packages 2 "$groups") ;;
dnf) wanted=$(packages 3 "$groups") ;;
pacman) wanted=$(packages 4 "$groups") ;;
*)
    echo "deps: found none of apt, dnf and pacman. Install your system's equivalents of these," \
        "then run make without deps: $(packages 2 "$groups")" >&2
    exit 1
    ;;
esac

set --
for package in $wanted; do
    is_installed "$package" || set -- "$@" "$package"
done
if [ $# -gt 0 ]; then
    echo "deps: installing $*"
    install_packages "$@"
fi
