#!/bin/sh
# Completes a relocatable tree, for `make bindist`: copies in the libraries that it needs.
# usage: bindist.sh TREE LIBUNWIND
set -eu

tree=$1
libunwind=$2
private=$tree/lib/memspy

if ! command -v patchelf >/dev/null; then
    echo "make bindist needs patchelf. On Debian and Ubuntu: apt-get install patchelf" >&2
    exit 1
fi

# The C and C++ runtimes stay the host's own: NVIDIA's driver is loaded into the same process.
needed_by() {
    ldd "$@" | awk '$2 == "=>" { print $3 }' | sort -u |
        grep -Ev '/(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+)\.so'
}

mkdir -p "$private"
cp -L "$libunwind" "$private/"
needed_by "$tree/bin/memspy" "$libunwind" | while read -r library; do
    cp -L "$library" "$private/"
done
for library in "$private"/*; do
    patchelf --set-rpath "\$ORIGIN" "$library"
done
patchelf --set-rpath "\$ORIGIN/../lib/memspy" "$tree/bin/memspy"
