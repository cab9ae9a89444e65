x-values: &values
  dns: {domain: example.test}
  network: {cidr_block: 10.9.0.0/16}
  gateway: {admin_token: for-tests}

cases:
  - name: the portal is behind the gateway, and has the queue's address
    values: *values
    terraformOutputs:
      queue: {url: "amqp://queue"}
    expect:
      terraform:
        - {name: network, inputs: {gateway_address: 10.9.0.10}}
      kustomize:
        - {name: gateway-resources, substitutions: {HOST: portal.example.test}}
        - {name: portal, dependsOn: [gateway-install], substitutions: {QUEUE_URL: "amqp://queue"}}
    exclude:
      kustomize: [{name: monitoring}]

  - name: monitoring comes when it is asked for
    values:
      <<: *values
      monitoring: {enabled: true}
    expect:
      kustomize: [{name: monitoring, source: library}]

  - name: there is no platform without a domain
    values: {network: {cidr_block: 10.9.0.0/16}}
    expectError: true
