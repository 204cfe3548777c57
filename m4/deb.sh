#!/bin/sh
# Makes a Debian package of a tree that is installed under /usr, for `make deb`.
# usage: deb.sh TREE VERSION
set -eu
umask 022

if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb needs Debian's or Ubuntu's dpkg-dev: apt-get install dpkg-dev" >&2
    exit 1
fi

cd "$1"
version=$2
architecture=$(dpkg --print-architecture)

strip --strip-unneeded --remove-section=.comment usr/bin/memspy usr/lib/libmemspy.so
gzip -9n usr/share/man/man1/*
mv usr/share/doc/memspy/COPYING usr/share/doc/memspy/copyright
sed -i 's/(COPYING)/(copyright)/' usr/share/doc/memspy/README.md
chmod -R u+w,go=rX .
find usr/lib -type f -exec chmod 644 {} +

# dpkg-shlibdeps runs only in what looks like a source package.
mkdir debian DEBIAN
touch debian/control
depends=$(dpkg-shlibdeps --warnings=0 -O usr/bin/memspy usr/lib/libmemspy.so)
rm -r debian

# The library opens libunwind at run time. NVIDIA's packages have many names, so none is listed.
cat >DEBIAN/control <<EOF
Package: memspy
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The memspy authors} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk usr | cut -f1)
Depends: ${depends#*=}, libunwind8
Section: devel
Priority: optional
Description: tells which memory mode a CUDA program should use
 memspy records an unmodified CUDA program, says whether its copies overlap its
 kernels, replays it in every memory mode and recommends one.
 .
 Recording needs NVIDIA's driver and CUPTI, which "memspy doctor" checks.
EOF
echo "activate-noawait ldconfig" >DEBIAN/triggers
find usr -type f -exec md5sum {} + >DEBIAN/md5sums
dpkg-deb --root-owner-group --build . "../memspy_${version}_$architecture.deb"
