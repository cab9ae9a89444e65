apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: promotions.shop.example
spec:
  group: shop.example
  scope: Namespaced
  names:
    kind: Promotion
    plural: promotions
    singular: promotion
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Code, type: string, jsonPath: .spec.code}
        - {name: Percent, type: integer, jsonPath: .spec.percentOff}
      schema:
        openAPIV3Schema:
          description: A discount that the catalog applies to its prices.
          type: object
          properties:
            spec:
              type: object
              required: [code, percentOff]
              properties:
                code: {type: string}
                percentOff: {type: integer, minimum: 1, maximum: 90}
