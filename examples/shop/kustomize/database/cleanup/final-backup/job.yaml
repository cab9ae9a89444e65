apiVersion: batch/v1
kind: Job
metadata:
  name: final-backup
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
        - name: final-backup
          image: ${REGISTRY}/dbtools:${VERSION}
          args: [backup, "--to=https://backups.${DOMAIN}/final"]
          envFrom:
            - secretRef: {name: database}
