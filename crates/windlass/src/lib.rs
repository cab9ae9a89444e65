//! Brings a Kubernetes environment up in order, and takes it down to the last object.
