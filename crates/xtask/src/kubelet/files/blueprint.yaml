apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: queue
kustomize:
  - name: namespace
  - name: queue
  - name: worker
