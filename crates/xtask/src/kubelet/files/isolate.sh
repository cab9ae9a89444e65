# Runs a command in namespaces and cgroups of its own, so that a kubelet cannot change the machine.
set -euo pipefail

# Each hierarchy as: its folder, its type, and its controllers.
hierarchies() {
    awk '$3 ~ /^cgroup2?$/ && index($2, "/sys/fs/cgroup") == 1 { print $2, $3, $4 }' /proc/self/mounts
}

# The cgroup of this process in one hierarchy.
own_cgroup() {
    local controllers path
    while IFS=: read -r _ controllers path; do
        if [[ $1 == cgroup2 && -z $controllers || $1 == cgroup && -n $controllers && ,$2, == *,${controllers%%,*},* ]]; then
            echo "$path"
        fi
    done </proc/self/cgroup
}

outside() {
    if ! hierarchies | grep -q ' cgroup .*memory'; then
        echo "this needs cgroup v1 or the hybrid layout" >&2
        exit 1
    fi
    groups=()
    trap 'for group in "${groups[@]}"; do find "$group" -depth -type d -delete; done' EXIT
    local folder type options parent
    while read -r folder type options; do
        parent=$folder$(own_cgroup "$type" "$options")
        mkdir "$parent/windlass-e2e-$$"
        groups+=("$parent/windlass-e2e-$$")
        if [[ ,$options, == *,cpuset,* ]]; then
            cat "$parent/cpuset.cpus" >"${groups[-1]}/cpuset.cpus"
            cat "$parent/cpuset.mems" >"${groups[-1]}/cpuset.mems"
        fi
    done < <(hierarchies)
    (
        for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
        WINDLASS_ISOLATED=1 exec unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child \
            --mount-proc bash "$0" "$@"
    )
}

inside() {
    local all folder type options setting
    all=$(hierarchies)
    mount -t sysfs -o ro sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while read -r folder type options; do
        mkdir -p "$folder"
        mount -t "$type" -o "$options" "$type" "$folder"
    done <<<"$all"
    for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done

    # These settings are the whole machine's. The kubelet finds them as it wants them, and can write none.
    for folder in /proc/sys/{vm,kernel,fs}; do mount -o bind,ro "$folder" "$folder"; done
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        file=$(mktemp -p /run)
        echo "${setting#*=}" >"$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /

    hostname node
    ip link set lo up
    ip link add cni0 type bridge
    ip address add 10.244.0.1/24 dev cni0
    ip link set cni0 up
    ip route add 10.96.0.0/16 dev cni0
    # Not by exec: as process 1, this shell reaps orphans, and its end is the end of all.
    "$@"
    exit
}

if [[ $$ == 1 && -v WINDLASS_ISOLATED ]]; then inside "$@"; else outside "$@"; fi
