apiVersion: v1
kind: Namespace
metadata: {name: failing}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: failing}
stringData: {PASSWORD: correct-horse-battery}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: failing}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: localhost/pause:1
          command: [/busybox, sh, -c, 'echo "cannot log in with $PASSWORD" >&2; exit 3']
          envFrom:
            - secretRef: {name: login}
