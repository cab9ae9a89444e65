# The names are unusual because `up` adopts an object that exists, and `down` then deletes it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: starter-page
  namespace: "STARTER"
data:
  index.html: "${GREETING}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: starter-web
  namespace: "STARTER"
spec:
  replicas: 2
  selector:
    matchLabels: {app: starter-web}
  template:
    metadata:
      labels: {app: starter-web}
    spec:
      containers:
        - name: web
          image: nginx:stable-alpine
          volumeMounts:
            - {name: page, mountPath: /usr/share/nginx/html}
      volumes:
        - name: page
          configMap: {name: starter-page}
---
apiVersion: v1
kind: Service
metadata:
  name: starter-web
  namespace: "STARTER"
spec:
  selector: {app: starter-web}
  ports:
    - port: 80
