apiVersion: v1
kind: ConfigMap
metadata:
  name: page
  namespace: "STARTER"
data:
  index.html: "${GREETING}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: "STARTER"
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx:stable-alpine
          volumeMounts:
            - {name: page, mountPath: /usr/share/nginx/html}
      volumes:
        - name: page
          configMap: {name: page}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: "STARTER"
spec:
  selector: {app: web}
  ports:
    - port: 80
