apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
spec:
  backoffLimit: 2
  template:
    metadata:
      annotations:
        sim/ready-after: "1"
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: ${REGISTRY}/dbtools:${VERSION}
          args: [migrate, "--to=${VERSION}"]
          envFrom:
            - secretRef: {name: database}
