#!/bin/sh
# Boots a real systemd on the host's /usr, which it can change only in memory. Run as root, in
# mount, cgroup, network and pid namespaces of its own.
# Usage: boot_systemd.sh EMPTY_FOLDER SHARED_FOLDER      the second appears as /shared
set -eu
umask 022
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs "$1"
cd "$1"
mkdir -p upper work root/usr root/etc root/var/lib/dpkg/updates root/var/lib/dpkg/info
mount -t overlay -o "lowerdir=/usr,upperdir=$1/upper,workdir=$1/work" overlay root/usr

cd root
for folder in bin lib lib64 sbin; do
  ln -s "usr/$folder" "$folder"
done
# Container images use this to keep packages from starting services.
rm -f usr/sbin/policy-rc.d
cp -aL /etc/os-release /etc/ld.so.conf /etc/ld.so.conf.d etc/
cp /var/lib/dpkg/status var/lib/dpkg/
printf '%s\n' root:x:0:0::/root:/bin/sh alice:x:1001:1001::/home/alice:/bin/sh \
  bob:x:1002:1002::/home/bob:/bin/sh >etc/passwd
printf '%s\n' root:x:0: alice:x:1001: bob:x:1002: >etc/group
install -d -o 1001 -g 1001 home/alice
systemd-id128 new >etc/machine-id

exec systemd-nspawn --quiet --boot --directory . --register=no --keep-unit --private-network \
  --console=pipe --bind-ro "$2:/shared" -- --unit=basic.target
