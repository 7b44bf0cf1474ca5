#!/bin/sh
# Installs guard in a dev container. It runs as root while the image is built, with the feature's options in RELEASES
# and AGENTS.
set -eu
root=${DESTDIR:-}
releases=${RELEASES:-}
own=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "guard: $1" >&2
  exit 1
}

fetch() {
  if [ -n "$releases" ]; then
    curl --fail --silent --show-error --location --output "$1" "${releases%/}/$1"
  else
    cp "$own/$1" . || fail "put $1 in the feature's folder, or set its option \"releases\""
  fi
}

command -v bash > /dev/null || fail "the image has no bash, which guard runs commands with"
case $(uname -m) in
  x86_64) cpu=x64 ;;
  aarch64) cpu=arm64 ;;
  *) fail "there is no build for $(uname -m)" ;;
esac

fetch SHA256SUMS
# A git checkout on Windows may have given SHA256SUMS CRLF line ends.
tr -d '\r' < SHA256SUMS | grep -E "  guard-[^/ ]*-linux-$cpu\.tar\.gz\$" > wanted ||
  fail "SHA256SUMS lists no archive for linux-$cpu"
read -r _ archive < wanted
fetch "$archive"
sha256sum -c wanted || fail "$archive is not the file that SHA256SUMS lists"
tar -xzf "$archive" --strip-components=1

install -D guard "$root/usr/local/bin/guard"
install -D -m 644 completions/guard.bash "$root/usr/local/share/bash-completion/completions/guard"
install -D -m 644 completions/_guard "$root/usr/local/share/zsh/site-functions/_guard"
install -d "$root/usr/local/share/guard"
echo "${AGENTS:-}" > "$root/usr/local/share/guard/agents"
# The store's volume inherits this folder's mode. The folder is open to all users, since the container user's id may yet
# be changed to match the host's.
install -d -m 1777 "$root/var/lib/guard"
