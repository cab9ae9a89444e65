apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: queue
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: registry.example/queue/worker:1.0.0
          envFrom:
            - secretRef: {name: jobs}
