#!/bin/sh
# Writes random keys to secrets/, beside this script. A file that exists is kept.
set -eu

folder=$(dirname "$0")/secrets
# Compose mounts each file with its mode, and the containers run as other users: the folder keeps them private.
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"
umask 022

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

[ -s grafana-password ] || random > grafana-password
[ -s prometheus-key ] || random > prometheus-key
[ -s api-keys ] || printf 'operator:%s\nprometheus:%s\n' "$(random)" "$(cat prometheus-key)" > api-keys
mkdir -p gateway deliverer
[ -s deliverer/webhook-secret ] || echo "whsec_$(head -c 32 /dev/urandom | base64)" > deliverer/webhook-secret
echo "The secrets are in $folder." >&2
