#!/usr/bin/env bash
# Writes library.bundle again from library/.
set -euo pipefail
cd "$(dirname "$0")"
GIT_DIR=$(mktemp -d)
trap 'rm -rf "$GIT_DIR"' EXIT
export GIT_DIR GIT_CONFIG_GLOBAL=/dev/null
export GIT_{AUTHOR,COMMITTER}_{NAME=Windlass,EMAIL=,DATE=2026-01-01T00:00:00Z}
git init --quiet --bare --initial-branch=main
git --work-tree=library add --all
git --work-tree=library commit --quiet --message="Add a gateway and monitoring"
git tag v1.0.0
git bundle create --quiet library.bundle HEAD main v1.0.0
