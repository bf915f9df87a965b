#!/bin/sh
# Makes a key and a certificate in the current folder, signed by a private authority (ca.crt and
# ca.key) that is made on first use. Keep ca.key off the broker and the stations.
#
#   certificate.sh broker mqtt.example.org [192.0.2.7 ...]   every name that clients connect to
#   certificate.sh client s26                                 a station id, _control or _host
set -eu
umask 077

fail() {
    echo "certificate.sh: $*" >&2
    exit 1
}

[ $# -ge 2 ] || fail "usage: certificate.sh broker HOST... | client USER"
role=$1 && shift
for name; do
    case $name in "" | *[!A-Za-z0-9_.:-]*) fail "'$name' is not a host or a user name" ;; esac
done
case $role in
broker)
    file=broker names=""
    for name; do
        case $name in
        *:*) names="$names,IP:$name" ;;
        *[!0-9.]*) names="$names,DNS:$name" ;;
        *) names="$names,IP:$name" ;;
        esac
    done
    use="extendedKeyUsage=serverAuth
subjectAltName=${names#,}"
    ;;
client) file=$1 use="extendedKeyUsage=clientAuth" ;;
*) fail "the first word is broker or client" ;;
esac

# Twenty years: a certificate that expires cuts off every station at once.
days=7305
request() { openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@"; }

if [ ! -e ca.crt ]; then
    request -x509 -days $days -subj "/CN=Forebay authority" -keyout ca.key -out ca.crt \
        -addext "keyUsage=critical,keyCertSign,cRLSign"
fi
[ -e ca.key ] || fail "ca.crt is here without its ca.key"
[ ! -e "$file.key" ] || fail "$file.key exists already"
extensions=$(mktemp)
trap 'rm -f "$extensions"' EXIT
printf '%s\n' "$use" basicConstraints=CA:FALSE authorityKeyIdentifier=keyid >"$extensions"
request -subj "/CN=$1" -keyout "./$file.key" |
    openssl x509 -req -days $days -CA ca.crt -CAkey ca.key -set_serial "0x$(openssl rand -hex 16)" \
        -extfile "$extensions" -out "./$file.crt"
chmod 644 ca.crt "./$file.crt"
echo "Wrote $file.crt and $file.key"
