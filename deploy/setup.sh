#!/bin/sh
# Makes the site's registry and the topics, and adds only what they lack. The arguments go to `cdrisk topics create`.
set -eu

if [ ! -d "$CDRISK_REGISTRY" ]; then
    # Copied aside and renamed, so that no worker starts with half of the models.
    draft=$(mktemp -d "$CDRISK_REGISTRY.XXXXXX")
    cdrisk models init "$draft"
    mv "$draft" "$CDRISK_REGISTRY"
    echo "Moved them to $CDRISK_REGISTRY." >&2
else
    cdrisk models init "$CDRISK_REGISTRY"
fi
exec cdrisk topics create "$@"
