apiVersion: autopilot.k0sproject.io/v1beta2
kind: Plan
metadata:
  name: autopilot
  annotations:
    windlass.dev/health-gates: Deployment/upgrade/web
spec:
  id: to-${VERSION}
  timestamp: now
  commands:
    - k0supdate:
        version: ${VERSION}
        platforms:
          linux-amd64: {url: "${RELEASES}/${VERSION}", sha256: "${SHA256}"}
          linux-arm64: {url: "${RELEASES}/${VERSION}", sha256: "${SHA256}"}
        targets:
          controllers:
            discovery: {selector: {}}
          workers:
            discovery: {selector: {}}
            limits: {concurrent: 2}
