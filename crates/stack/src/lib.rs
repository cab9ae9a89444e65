//! CloudFormation stacks as Kubernetes resources.
