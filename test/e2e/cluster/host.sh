#!/usr/bin/env bash
# Checks that this host can run the one-node cluster, and installs the packages that it lacks.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

refuse() { echo "make e2e cannot run on this host: $*" >&2; exit 1; }

[[ $(uname -s) == Linux ]] || refuse "it needs Linux; use a virtual machine"
[[ $EUID == 0 ]] || refuse "a kubelet needs root; run 'make e2e SUDO=sudo'"

missing=()
for need in containerd:containerd runc:runc ip:iproute2 iptables:iptables conntrack:conntrack unshare:util-linux \
  /usr/lib/cni/bridge:containernetworking-plugins; do
  command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
if ((${#missing[@]})); then
  command -v apt-get >/dev/null || refuse "install ${missing[*]}, with the CNI plugins in /usr/lib/cni"
  echo "Installing ${missing[*]}" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
fi

trial() { unshare --net --mount --pid --uts --ipc --cgroup --fork --mount-proc "$@"; }
trial true || refuse "it may not make namespaces; in a container, use --privileged"
trial sh -c 'ip link add name trial0 type bridge && ip link add name trial1 type veth peer name trial2' || refuse "the kernel lacks bridge or veth devices"
trial iptables -t nat -L -n >/dev/null || refuse "the kernel lacks NAT for iptables"
[[ -e /proc/sys/net/bridge ]] || refuse "the kernel does not filter bridged traffic; run 'modprobe br_netfilter'"
grep -qw overlay /proc/filesystems || refuse "the kernel lacks overlayfs; run 'modprobe overlay'"
[[ -w /sys/fs/cgroup/cgroup.procs || -w /sys/fs/cgroup/memory/cgroup.procs ]] || refuse "/sys/fs/cgroup is not writable; in a container, use --privileged"
