#!/usr/bin/env bash
# Runs a command beside a new one-node cluster, and removes the cluster when the command ends.
#
#   run.sh DIR COMMAND...
#
# DIR holds the programs in tools/ and the images as *.tar, and receives logs/. The cluster and the
# command share namespaces of their own, with no route out, so any number can run side by side.
set -euo pipefail

dir=$(realpath "$1")
shift
name=podgate-e2e-$$
cgroups=()

make_cgroups() {
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    # With cgroup v2, a group that has processes cannot hand its controllers down.
    cgroups=("/sys/fs/cgroup/$name")
    mkdir "${cgroups[0]}"
    echo '+cpu +cpuset +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  local controllers path group
  while IFS=: read -r _ controllers path; do
    [[ -n $controllers ]] || continue
    # Below the caller's own group, so that the caller's limits still apply.
    group=/sys/fs/cgroup/${controllers#name=}${path%/}/$name
    mkdir "$group"
    cgroups+=("$group")
    if [[ $controllers == cpuset ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$group/../$file" >"$group/$file"; done
    fi
    # The scheduler would otherwise weigh the whole cluster like one process of a build beside it.
    [[ ! -e $group/cpu.shares ]] || echo 8192 >"$group/cpu.shares"
  done </proc/self/cgroup
}

# Ending the first process of a PID namespace ends the rest, and with them their mounts and network.
clean_up() {
  [[ -z ${cluster:-} ]] || kill -KILL "$cluster" 2>/dev/null || true
  for group in "${cgroups[@]}"; do
    for _ in {1..100}; do
      find "$group" -depth -type d -exec rmdir {} + 2>/dev/null && break
      sleep 0.1
    done
    [[ ! -d $group ]] || echo "could not remove the cgroup $group" >&2
  done
  chown -R --reference="$dir" "$dir/logs"
}

rm -rf "$dir/logs"
mkdir "$dir/logs"
trap clean_up EXIT
trap 'exit 130' INT TERM
make_cgroups
(
  for group in "${cgroups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
  exec setpriv --pdeathsig KILL unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
    env -i PATH="$dir/tools:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" E2E_DIR="$dir" \
    "$(dirname "$0")/node.sh" "$@"
) &
cluster=$!
status=0
wait "$cluster" || status=$?
cluster=
exit "$status"
