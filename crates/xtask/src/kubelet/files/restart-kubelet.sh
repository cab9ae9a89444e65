# What `systemctl restart kubelet` would do. Each start adds a line to kubelet.starts.
set -eu
cd "$(dirname "$0")"
if [ -e kubelet.starts ]; then
    pid=$(tail -n 1 kubelet.starts)
    kill "$pid"
    while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done
fi
setsid bin/kubelet --kubeconfig plane/kubeconfig --config kubelet.yaml --node-ip 10.244.0.1 \
    </dev/null >>kubelet.log 2>&1 &
echo $! >>kubelet.starts
