apiVersion: blueprints.windsorcli.dev/v1alpha1
kind: Facet
metadata:
  name: base

requires:
  - paths: [dns.domain, gateway.admin_token]
    message: Set it in the context's values.yaml.

config:
  - name: portal
    value:
      host: portal.${dns.domain}

terraform:
  - name: network
    path: network
    inputs:
      gateway_address: ${cidrhost(network.cidr_block, 10)}
  # It reads an output of the network, and so runs after it.
  - name: queue
    path: queue
    inputs:
      network_id: ${terraform_output('network', 'id')}

flux:
  - name: gateway
    source: library
    secrets:
      gateway-admin:
        data:
          token: ${gateway.admin_token}
    install:
      components: [proxy]
      substitutions:
        ADDRESS: ${terraform_output('network', 'gateway_address')}
    resources:
      - substitutions:
          HOST: ${portal.host}

kustomize:
  - name: portal
    dependsOn: [gateway]
    substitutions:
      REPLICAS: ${portal.replicas}
      QUEUE_URL: ${terraform_output('queue', 'url')}

messages:
  - text: The portal is https://${portal.host}, at ${terraform_output('network', 'gateway_address')}.
