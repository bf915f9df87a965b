#!/bin/sh
# Installed as /usr/local/bin/forebay. Under sudo, the commands that use the station's state run as
# the service's user: a file that root left there would stop the station.
program=$(dirname "$0")/../../../opt/forebay/current/bin/forebay
case "$(id -u) ${1-}" in
"0 check" | "0 import" | "0 install-model" | "0 run")
    exec runuser -u forebay -- env NUMBA_CACHE_DIR=/var/cache/forebay "$program" "$@"
    ;;
esac
exec "$program" "$@"
