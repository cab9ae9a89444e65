#!/bin/sh
# Stands in for a node's binary. run.sh makes each release from it.
version=@VERSION@
case $1 in
version) echo "$version" ;;
restart)
    if [ "$version" = v1.34.99 ]; then
        echo "this release does not start" >&2
        exit 1
    fi
    echo "$version" >"$0.running"
    ;;
esac
