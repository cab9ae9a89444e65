apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: local

sources:
  # A Git repository in one file, so that the example needs no server. It holds the folder library/.
  - name: library
    url: ./library.bundle
    ref: {tag: v1.0.0}
