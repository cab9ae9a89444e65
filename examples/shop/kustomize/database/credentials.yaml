apiVersion: v1
kind: Secret
metadata:
  name: database
  namespace: shop
stringData:
  PGHOST: postgres.shop.svc
  PGUSER: shop
  PGPASSWORD: ${DATABASE_PASSWORD:=only-for-the-sandbox}
