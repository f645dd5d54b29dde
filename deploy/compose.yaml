# One server with a volume, on the host's 127.0.0.1:50051. First: deploy/make-secrets deploy/secrets
name: perigee

services:
  perigee:
    image: perigee
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      PERIGEE_AUTH_FILE: /run/secrets/auth
      PERIGEE_TLS_CERT: /run/secrets/tls.crt
      PERIGEE_TLS_KEY: /run/secrets/tls.key
      # Keeps strangers away from gRPC's HTTP/2 parser. See docs/security.md.
      PERIGEE_TLS_CLIENT_CA: /run/secrets/ca.crt
      PERIGEE_TLS_REQUIRE_CLIENT_CERT: "true"
      PERIGEE_DRAIN_TIMEOUT: 20s
    stop_grace_period: 30s  # 20 s drain + 10 s to close the store.
    ports: ["127.0.0.1:50051:50051"]
    secrets:
      - {source: auth, target: /run/secrets/auth}
      - {source: certificate, target: /run/secrets/tls.crt}
      - {source: key, target: /run/secrets/tls.key}
      - {source: authority, target: /run/secrets/ca.crt}
    volumes: ["data:/var/lib/perigee"]
    healthcheck:
      # The port opens once the store has.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/50051"]
      interval: 10s
      start_period: 5m
    restart: unless-stopped
    mem_limit: 2g
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

secrets:
  auth: {file: "${PERIGEE_SECRETS:-./secrets}/auth"}
  authority: {file: "${PERIGEE_SECRETS:-./secrets}/ca.crt"}
  certificate: {file: "${PERIGEE_SECRETS:-./secrets}/tls.crt"}
  key: {file: "${PERIGEE_SECRETS:-./secrets}/tls.key"}

volumes:
  data: {}
