#!/usr/bin/env bash
# Upgrades the sandbox's nodes to v1.34.4. With the argument v1.34.99, a bad release, the first is rolled back.
# It needs python3, and `windlass` on PATH or in $WINDLASS.
set -euo pipefail
windlass=${WINDLASS:-windlass}
version=${1:-v1.34.4}
example=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT

mkdir "$work/releases"
for release in v1.34.3 v1.34.4 v1.34.99; do
    sed "s/@VERSION@/$release/" "$example/node.sh" >"$work/releases/$release"
done
mkfifo "$work/server"
python3 -u -m http.server --bind 127.0.0.1 --directory "$work/releases" 0 >"$work/server" 2>/dev/null &
exec 3<"$work/server"
read -r _ _ _ _ _ port _ <&3

"$windlass" sandbox up >/dev/null
for machine in sandbox-1=controller+worker sandbox-2=worker sandbox-3=worker; do
    name=${machine%=*}
    install -m 755 "$work/releases/v1.34.3" "$work/$name"
    "$work/$name" restart
    : >"$work/$name.log"
    "$windlass" agent --sandbox --node-name "$name" --role "${machine#*=}" \
        --state-dir "$work/$name.state" --binary "$work/$name" \
        --restart-command "'$work/$name' restart" \
        --running-version-command "cat '$work/$name.running'" 2>"$work/$name.log" &
    # A Plan's targets are resolved once, so the controller must have registered by then.
    until grep -q '"registered"' "$work/$name.log"; do
        kill -0 $! 2>/dev/null || { cat "$work/$name.log" >&2; exit 1; }
        sleep 0.1
    done
done

# The nodes are new at each run of this script, and so is the Plan.
"$windlass" down --sandbox --name upgrade --yes >/dev/null 2>&1
sha256=$(python3 -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())' <"$work/releases/$version")
status=0
"$windlass" up --sandbox "$example" --set "VERSION=$version" --set "SHA256=$sha256" \
    --set "RELEASES=http://127.0.0.1:$port" || status=$?
"$windlass" status --sandbox --name upgrade
echo
echo "A simulated Node reports one version for good. The stand-ins say:"
for name in sandbox-1 sandbox-2 sandbox-3; do
    echo "$name runs $(cat "$work/$name.running")"
done
exit $status
