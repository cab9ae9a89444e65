apiVersion: v1
kind: Namespace
metadata:
  name: upgrade
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: upgrade
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example/upgrade/web:1.0.0
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: upgrade
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: web}
