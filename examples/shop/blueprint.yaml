# A small web shop. Each component starts once its dependencies are ready,
# and on the way down it is gone before they are touched.
#
# The shop's own images do not exist: it is made for the sandbox, where pods run no containers.
apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Blueprint
metadata:
  name: shop
  description: A web shop with a database, a cache and three services

# Try --set VERSION=1.5.0: the migration runs again, and only then do the apps roll.
substitutions:
  REGISTRY: registry.example/shop
  VERSION: 1.4.0
  DOMAIN: shop.example

kustomize:
  - name: namespace

  - name: promotion-api

  - name: database
    dependsOn: [namespace]
    substitutions:
      STORAGE: 1Gi
    # Runs kustomize/database/cleanup/final-backup on the way down, while the database is still up.
    cleanup: [final-backup]

  - name: cache
    dependsOn: [namespace]

  - name: migrations
    dependsOn: [database]
    # A Job cannot be changed, so a new version replaces it.
    force: true
    timeout: 10m

  - name: catalog
    dependsOn: [migrations, cache, promotion-api]
    substitutions:
      REPLICAS: 2

  - name: checkout
    dependsOn: [migrations]

  - name: promotions
    dependsOn: [catalog]

  - name: storefront
    dependsOn: [catalog, checkout]
    substitutions:
      REPLICAS: 2
