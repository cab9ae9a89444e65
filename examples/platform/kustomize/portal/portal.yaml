apiVersion: v1
kind: Namespace
metadata:
  name: portal
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: portal
  namespace: portal
data:
  DOMAIN: ${DOMAIN}
  QUEUE_URL: ${QUEUE_URL}
  LOG_LEVEL: info
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: portal
  namespace: portal
spec:
  replicas: ${REPLICAS}
  selector:
    matchLabels: {app: portal}
  template:
    metadata:
      labels: {app: portal}
    spec:
      containers:
        - name: portal
          image: registry.example/platform/portal:1.0.0
          envFrom:
            - configMapRef: {name: portal}
