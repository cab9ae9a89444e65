apiVersion: apps/v1
kind: Deployment
metadata:
  name: proxy
  namespace: gateway
spec:
  replicas: 1
  selector:
    matchLabels: {app: proxy}
  template:
    metadata:
      labels: {app: proxy}
    spec:
      containers:
        - name: proxy
          image: registry.example/platform/proxy:1.0.0
          args: ["--advertise=${ADDRESS}"]
          envFrom:
            - secretRef: {name: gateway-admin}
