#!/bin/sh
# Usage: install.sh PROGRAM[,ALTERNATIVE]=DEBIAN_PACKAGE...
# Installs the package of each program that is missing.
set -eu

# Packages keep servers off a user's PATH.
for folder in /usr/sbin /usr/libexec /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin; do
	PATH=$PATH:$folder
done

missing=
for need; do
	for program in $(echo "${need%=*}" | tr , ' '); do
		command -v "$program" >/dev/null && continue 2
	done
	missing="$missing ${need#*=}"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
if ! command -v apt-get >/dev/null || ! command -v "${sudo:-env}" >/dev/null; then
	echo "These packages are missing (by their Debian names):$missing" >&2
	echo "Install them with your package manager, put their programs on PATH, and try again." >&2
	exit 1
fi

echo "Installing:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word a package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
