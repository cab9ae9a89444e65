//! AuthProxyWorkloads: the webhook, and the rollouts.

mod admission;
