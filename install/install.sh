#!/bin/sh
# Installs the newest homecode release as PREFIX/bin/homecode (default ~/.local).
#
#   sh install.sh [ADDRESS]
#
# ADDRESS, or else HOMECODE_UPDATE_URL, is the https address or local folder that
# holds checksums.txt and the archives. A released copy knows its own address.
set -eu

released_at=''

fail() {
	printf 'install.sh: %s\n' "$*" >&2
	exit 1
}

platform() {
	case "$(uname -s) $(uname -m)" in
	'Linux x86_64') echo linux_amd64 ;;
	'Linux aarch64' | 'Linux arm64') echo linux_arm64 ;;
	Darwin*) # Under Rosetta, uname names an Intel processor.
		if [ "$(sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then echo darwin_arm64; else echo darwin_amd64; fi ;;
	*) fail "there is no release for $(uname -sm); build homecode with make install" ;;
	esac
}

# fetch NAME copies one of the release's files into the stage.
fetch() {
	if [ -d "$address" ]; then
		cp -- "$address/$1" "$stage/$1"
	elif command -v curl >/dev/null; then
		curl --fail --silent --show-error --location --proto-redir =https \
			--connect-timeout 30 --speed-limit 1 --speed-time 30 --output "$stage/$1" "$address/$1"
	elif command -v wget >/dev/null; then
		wget -q -T 30 -t 3 -O "$stage/$1" "$address/$1"
	else
		fail "install curl or wget first"
	fi || fail "could not fetch $1"
}

# newest PLATFORM prints the checksum and name of the highest version listed.
# To sort -V, a tilde puts a pre-release before its release.
newest() {
	tr -d '\r' <"$stage/checksums.txt" |
		sed -nE "s/^([0-9a-fA-F]{64})[[:space:]]+[*]?(\.\/)?(homecode_([0-9A-Za-z.+-]+)_$1\.tar\.gz)\$/\4 \1 \3/p" |
		awk '{ sub(/^v/, "", $1); sub(/-/, "~", $1); if ($1 !~ /\./) $1 = 0; print $1, tolower($2), $3 }' |
		sort -V -k1,1 | tail -n 1 | cut -d' ' -f2-
}

sha256() {
	if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

main() {
	address=${1:-${HOMECODE_UPDATE_URL:-$released_at}}
	[ -n "$address" ] || fail "name the release's address or folder: sh install.sh ADDRESS"
	[ -d "$address" ] || printf '%s\n' "$address" | grep -Eq '^(https://|http://(127\.0\.0\.1|localhost)(:[0-9]+)?(/|$))' ||
		fail "$address is neither a folder nor an https address"
	address=${address%/}
	target=$(platform)

	# The stage lies beside the program, so that one rename replaces it, even while it runs.
	bin=${PREFIX:-$HOME/.local}/bin
	{ mkdir -p "$bin" && stage=$(mktemp -d "$bin/.homecode-install.XXXXXX"); } 2>/dev/null ||
		fail "cannot write to $bin; set PREFIX to a folder of your own"
	trap 'rm -rf "$stage"' EXIT
	trap 'exit 130' HUP INT TERM

	fetch checksums.txt
	listed=$(newest "$target")
	[ -n "$listed" ] || fail "checksums.txt lists no release for $target"
	archive=${listed#* }
	fetch "$archive"
	[ "$(sha256 <"$stage/$archive")" = "${listed% *}" ] || fail "the SHA-256 checksum of $archive does not match; nothing was installed"

	program=${archive%.tar.gz}/homecode
	(cd "$stage" && tar -xzof "$archive" "$program") || fail "could not unpack $archive"
	chmod 755 "$stage/$program"
	version=$("$stage/$program" --version </dev/null) || fail "the new homecode does not run here; nothing was installed"
	mv -f "$stage/$program" "$bin/"

	printf 'Installed %s at %s\n' "$version" "$bin/homecode"
	case ":$PATH:" in
	*":$bin:"*) ;;
	*) printf '%s\n' "Add it to your PATH: export PATH=\"$bin:\$PATH\"" ;;
	esac
}

# Last, so that a download of this script that was cut short does nothing.
main "$@"
