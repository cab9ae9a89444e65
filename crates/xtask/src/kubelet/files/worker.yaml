apiVersion: cloudsql.cloud.google.com/v1
kind: AuthProxyWorkload
metadata: {name: database, namespace: queue}
spec:
  workloadSelector: {kind: Deployment, name: worker}
  instances:
    - {connectionString: "project:region:db", portEnvName: DB_PORT}
  authProxyContainer:
    image: localhost/proxy:1
    resources: {requests: {cpu: 10m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: queue}
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: localhost/pause:1
          envFrom:
            - secretRef: {name: jobs}
