apiVersion: v2
name: windlass
description: The Windlass operator, as `windlass install` makes it
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
