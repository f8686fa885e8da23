#!/usr/bin/env bash
# Packs a finished build as a .deb, and prints its path.
# Usage: make-deb.sh BUILD_FOLDER OUTPUT_FOLDER [REVISION]
# Its maintainer is whoever packs it: DEBFULLNAME and DEBEMAIL, or else this account.
set -euo pipefail
umask 022
here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
output=$(realpath "$2")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
root=debian/ringside
cmake --install "$build" --prefix "$scratch/$root/usr" --strip >/dev/null
install -D -m 644 "$root/usr/share/ringside/ringside.toml" "$root/etc/ringside/ringside.toml"
gzip -9n "$root/usr/share/man/man1/ringside.1"

version=$("$root/usr/bin/ringside" --version | cut -d' ' -f2)-${3:-1}
architecture=$(dpkg --print-architecture)
size=$(du -sk "$root" | cut -f1)
cp -r "$here/debian" "$root/DEBIAN"
chmod 644 "$root"/DEBIAN/*
chmod 755 "$root"/DEBIAN/{postinst,prerm,postrm}
# The hooks are left out: they take their libraries from the job that loads them.
touch debian/control
depends=$(dpkg-shlibdeps -O "$root/usr/bin/ringside" "$root/usr/lib/libringside.so")
maintainer="${DEBFULLNAME:-$(id -un)} <${DEBEMAIL:-$(id -un)@$(uname -n)}>"
control=$(sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@SIZE@/$size/" \
  -e "s/@DEPENDS@/${depends#*=}/" "$root/DEBIAN/control")
printf '%s\n' "${control/@MAINTAINER@/"$maintainer"}" >"$root/DEBIAN/control"

package=$output/ringside_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$package" >/dev/null
echo "$package"
