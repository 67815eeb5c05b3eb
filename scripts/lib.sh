# shellcheck shell=bash
# What the scripts beside this file share. Sourcing it moves to the top of the repository.

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit
TARGET=$(readlink -m "${CARGO_TARGET_DIR:-target}")
TOOLS=$TARGET/tools
export TARGET PATH=$PATH:/usr/sbin:/sbin:$TOOLS/bin

die() { echo "${0##*/}: $*" >&2; exit 1; }
is_root() { ((EUID == 0)); }

heading() {
	if [[ -t 1 && -z ${NO_COLOR:-} ]]; then printf '\n\033[1m== %s\033[0m\n' "$*"; else printf '\n== %s\n' "$*"; fi
}

# need COMMAND:PACKAGE...: installs the Debian package of each missing command.
need() {
	local tool missing=()
	for tool; do
		command -v "${tool%:*}" >/dev/null || missing+=("${tool#*:}")
	done
	((${#missing[@]})) || return 0
	is_root || die "install these first: sudo apt-get install ${missing[*]}"
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Finds Rust, also under sudo, and installs it with rustup where there is none. Debian's own is too old.
need_rust() {
	local home
	need cc:build-essential
	for home in "$HOME" "$(getent passwd "${SUDO_USER:-root}" | cut -d: -f6)"; do
		if ! command -v cargo >/dev/null && [[ -x $home/.cargo/bin/cargo ]]; then
			export PATH=$home/.cargo/bin:$PATH RUSTUP_HOME=${RUSTUP_HOME:-$home/.rustup}
		fi
	done
	command -v cargo >/dev/null && return
	heading "Installing Rust into $HOME/.cargo"
	need curl:curl update-ca-certificates:ca-certificates
	curl --proto '=https' -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path
	export PATH=$HOME/.cargo/bin:$PATH
}

# These four take amd64 or arm64.
is_foreign() { [[ $1 != "$(dpkg --print-architecture)" ]]; }
machine_of() { if [[ $1 == arm64 ]]; then echo aarch64; else echo x86_64; fi; }

# The command, if any, that goes before a program of that architecture.
runner_of() {
	! is_foreign "$1" || echo "qemu-$(machine_of "$1")-static -L /usr/$(machine_of "$1")-linux-gnu"
}

need_cross() {
	local machine
	machine=$(machine_of "$1")
	need "$machine-linux-gnu-gcc:gcc-${machine/_/-}-linux-gnu" "qemu-$machine-static:qemu-user-static"
	[[ -f /usr/$machine-linux-gnu/include/stdio.h ]] || need "absent:libc6-dev-$1-cross"
}

# from_conda COMMAND PACKAGE: installs it from conda-forge. It fails where there is no micromamba, or no such package.
from_conda() {
	mkdir -p "$TOOLS/bin"
	command -v micromamba >/dev/null && micromamba create -q -y -p "$TOOLS/$1" -c conda-forge "$2" && ln -s "../$1/bin/$1" "$TOOLS/bin/"
}

# need_std TARGET: where rustup cannot add its standard library, sets `std_flags` with which cargo builds that from source.
need_std() {
	local version folder
	std_flags=()
	[[ -d $(rustc --print target-libdir --target "$1") ]] && return
	rustup target add "$1" && return
	command -v micromamba >/dev/null || die "Rust has no library for $1; run: rustup target add $1"
	version=$(rustc --version | cut -d' ' -f2)
	folder=$TOOLS/rust-src-$version
	[[ -d $folder ]] || micromamba create -q -y --no-deps -p "$folder" -c conda-forge "rust-src=$version"
	export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$folder/lib/rustlib/src/rust/library
	std_flags+=("-Zbuild-std=std,panic_abort")
}

# Debian has no Helm.
need_helm() {
	local archive sum
	{ command -v helm >/dev/null || from_conda helm 'kubernetes-helm>=4'; } && return
	need curl:curl
	archive=https://get.helm.sh/helm-v4.2.0-linux-$(dpkg --print-architecture).tar.gz
	curl -fsSL -o "$TOOLS/helm.tar.gz" "$archive"
	sum=$(curl -fsSL "$archive.sha256sum")
	sha256sum --quiet -c <<<"${sum%% *} $TOOLS/helm.tar.gz"
	tar -xzf "$TOOLS/helm.tar.gz" -C "$TOOLS/bin" --strip-components=1 --wildcards '*/helm'
}

# Gives this run a TMPDIR of its own, and takes down every lab in it at the end, also after Ctrl-C.
own_labs() {
	TMPDIR=$(mktemp -d -t kubelet-agent-XXXXXX)
	export TMPDIR
	trap remove_labs EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP
}

remove_labs() {
	local marker
	trap '' INT TERM HUP
	for marker in "$TMPDIR"/*/lab-cgroup; do
		[[ ! -e $marker ]] || tests/lab/lab down "${marker%/*}"
	done
	rm -rf --one-file-system "$TMPDIR"
}
