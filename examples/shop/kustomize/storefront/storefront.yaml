apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: shop
spec:
  selector: {app: storefront}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: shop
spec:
  replicas: ${REPLICAS}
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
      annotations:
        sim/ready-after: "1"
    spec:
      containers:
        - name: storefront
          image: ${REGISTRY}/storefront:${VERSION}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
          envFrom:
            - configMapRef: {name: storefront}
