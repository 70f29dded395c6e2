#!/usr/bin/env bash
# Install the peer gateways in a folder outside the project. Needs uv and npm.
set -euo pipefail
mkdir -p "${1:?usage: bench/peers.sh FOLDER}" && cd "$1"

# This LiteLLM pins two companions to releases that may be missing; nearby ones work.
printf 'litellm-enterprise\nlitellm-proxy-extras\n' >overrides.txt
uv venv -q --allow-existing litellm
uv pip install -q -p litellm --override overrides.txt 'litellm[proxy]==1.114.3'

uv venv -q --allow-existing smg
uv pip install -q -p smg smg==1.13.0

# Portkey cannot stream with later @hono/node-server releases.
npm install --silent --ignore-scripts --prefix portkey @portkey-ai/gateway@1.15.2 @hono/node-server@1.13
# It has no option for its bind address, and would listen on every interface.
cat >loopback.cjs <<'JS'
const { prototype } = require("net").Server, listen = prototype.listen;
prototype.listen = function (port, ...rest) {
  return listen.call(this, port, "127.0.0.1", ...rest.filter((value) => typeof value === "function"));
};
JS

cat >env <<ENV
export LITELLM="'$PWD/litellm/bin/litellm'" SMG="'$PWD/smg/bin/smg'"
export PORTKEY="node -r '$PWD/loopback.cjs' '$PWD/portkey/node_modules/@portkey-ai/gateway/build/start-server.js'"
ENV
for program in nginx redis-server; do
  command -v "$program" >/dev/null || echo "Install $program with your system's package manager."
done
echo "Now run: source '$PWD/env'"
