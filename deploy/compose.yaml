name: spliceway

services:
  spliceway:
    build: ..
    image: spliceway:0.1.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:4100:4100
    environment:
      SPLICEWAY_CONFIG: /etc/spliceway/spliceway.yaml
      SPLICEWAY_API_KEYS: ${SPLICEWAY_API_KEYS:?set it to a key that your clients will send}
      SPLICEWAY_GRACE: "120"
      # Passed on from your shell, or from deploy/.env.
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    volumes:
      # The folder, because a mounted file goes stale when an editor replaces it, and would never reload.
      - ./config:/etc/spliceway:ro
    stop_grace_period: 130s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
