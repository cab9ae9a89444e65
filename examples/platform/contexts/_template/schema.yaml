$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  dns:
    type: object
    properties:
      domain: {type: string}
  network:
    type: object
    properties:
      cidr_block: {type: string, default: 10.5.0.0/16}
  portal:
    type: object
    additionalProperties: false
    properties:
      replicas: {type: integer, minimum: 1, default: 2}
  monitoring:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean, default: false}
  gateway:
    type: object
    additionalProperties: false
    properties:
      # Never printed, and never put in a ConfigMap.
      admin_token: {type: string, sensitive: true}
