apiVersion: shop.example/v1
kind: Promotion
metadata:
  name: welcome
  namespace: shop
spec:
  code: WELCOME
  percentOff: ${WELCOME_PERCENT:=10}
