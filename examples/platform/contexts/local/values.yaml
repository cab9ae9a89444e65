dns:
  domain: platform.test
gateway:
  # A real project has ${secret('vault', 'gateway', 'token')} or ${env('GATEWAY_TOKEN')} here.
  admin_token: only-for-the-sandbox
