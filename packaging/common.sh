# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that make a package. It leaves them at the top of the checkout, with the
# static binary built and the files of an installation staged in $stage/usr.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022
export LC_ALL=C

packaging/static
dist=$PWD/target/dist
version=$("$dist/inbounds" --version | cut -d' ' -f2)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"

share=$stage/usr/share
mkdir -p "$share"/{man/man1,doc/inbounds,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
install -D "$dist/inbounds" "$stage/usr/bin/inbounds"
install -D -m 644 packaging/apparmor/inbounds "$share/inbounds/apparmor/inbounds"
install -m 644 LICENSE-APACHE LICENSE-MIT "$share/doc/inbounds"
packaging/sbom.py "$share/doc/inbounds"
cargo run --quiet --locked --example manuals -- "$share/man/man1"
"$dist/inbounds" completions bash >"$share/bash-completion/completions/inbounds"
"$dist/inbounds" completions zsh >"$share/zsh/site-functions/_inbounds"
"$dist/inbounds" completions fish >"$share/fish/vendor_completions.d/inbounds.fish"

# This comes after the builds, because cargo compiles ring and all above it again when it changes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

write_checksums() {
    (cd "$dist" && sha256sum inbounds* >SHA256SUMS)
}
