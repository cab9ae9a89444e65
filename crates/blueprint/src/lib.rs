//! Reads manifests, kustomizations and blueprints into Components.
