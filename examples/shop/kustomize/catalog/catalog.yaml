apiVersion: v1
kind: Service
metadata:
  name: catalog
  namespace: shop
spec:
  selector: {app: catalog}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
  namespace: shop
spec:
  replicas: ${REPLICAS}
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
      annotations:
        sim/ready-after: "1"
    spec:
      serviceAccountName: catalog
      containers:
        - name: catalog
          image: ${REGISTRY}/catalog:${VERSION}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          envFrom:
            - secretRef: {name: database}
          env:
            - {name: CACHE_ADDRESS, value: "cache:6379"}
