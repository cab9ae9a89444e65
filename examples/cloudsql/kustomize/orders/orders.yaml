apiVersion: v1
kind: ConfigMap
metadata:
  name: orders
  namespace: cloudsql
data:
  LOG_LEVEL: ${LOG_LEVEL}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  namespace: cloudsql
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: orders
          image: registry.example/cloudsql/orders:1.0.0
          envFrom:
            - configMapRef: {name: orders}
