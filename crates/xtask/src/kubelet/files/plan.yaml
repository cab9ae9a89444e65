apiVersion: autopilot.k0sproject.io/v1beta2
kind: Plan
metadata: {name: autopilot}
spec:
  id: upgrade
  timestamp: now
  commands:
    - k0supdate:
        version: ${VERSION}
        platforms:
          linux-amd64: {url: "http://127.0.0.1:8099/kubelet", sha256: "${SHA256}"}
          linux-arm64: {url: "http://127.0.0.1:8099/kubelet", sha256: "${SHA256}"}
        targets:
          workers: {discovery: {static: {nodes: [node]}}}
