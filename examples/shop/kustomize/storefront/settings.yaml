apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
  namespace: shop
data:
  PUBLIC_URL: https://www.${DOMAIN}
  CATALOG_URL: http://catalog
  CHECKOUT_URL: http://checkout
  CURRENCY: ${CURRENCY:=EUR}
