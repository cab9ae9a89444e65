apiVersion: v1
kind: Namespace
metadata:
  name: monitoring
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prober
  namespace: monitoring
spec:
  replicas: 1
  selector:
    matchLabels: {app: prober}
  template:
    metadata:
      labels: {app: prober}
    spec:
      containers:
        - name: prober
          image: registry.example/platform/prober:1.0.0
          args: ["--target=portal.${DOMAIN}"]
