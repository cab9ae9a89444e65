# As `windlass install --image`. Empty stands for localhost/windlass:<appVersion>.
image: ""
# As `windlass install --controllers`.
controllers: [component, stack, rollout, authproxy, autopilot]
# Flags for `windlass operator`, as after `--`. For example: [--region=eu-west-1]
operatorFlags: []
# As `--operator-env`. For example: {AWS_REGION: eu-west-1}
operatorEnv: {}
# As `--operator-env-from`: the names of Secrets in windlass-system.
operatorEnvFrom: []
# As `--service-account-annotation`. For example: {eks.amazonaws.com/role-arn: ARN}
serviceAccountAnnotations: {}
# As `--webhook-cert-secret`. Empty has the operator issue its own certificate.
webhookCertSecret: ""
