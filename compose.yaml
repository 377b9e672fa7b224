# Postgres, the server and workers: see docs/fleet.md.
name: forge-harness

x-database: &database
  FORGE_DATABASE_URL: postgres://forge@postgres:5432/forge
  PGPASSWORD: ${POSTGRES_PASSWORD:?put one in .env}

x-service: &service
  # Reaps the orphaned processes of a killed loop.
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: pgvector/pgvector:pg18-trixie
    restart: unless-stopped
    environment:
      POSTGRES_DB: forge
      POSTGRES_USER: forge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Checks over TCP, since Postgres answers on its Unix socket even while it initializes.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, forge]
      interval: 5s
      retries: 12

  server:
    <<: *service
    build:
      context: .
      target: server
    command: [forge-harness, serve, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *database
      FORGE_TOKEN: ${FORGE_TOKEN:?put one of 32 characters or more in .env}
    ports:
      - 127.0.0.1:${FORGE_PORT:-8080}:8080
    volumes:
      - server:/home/forge
    healthcheck:
      test: [CMD, forge-harness, serve, --check, --port, "8080"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *service
    build:
      context: .
      target: worker
    command: [forge-harness, worker, --config, /etc/forge-harness/worker.toml]
    environment: *database
    env_file:
      # The keys of the agents' and the proposer's models.
      - path: worker.env
        required: false
    configs:
      - source: worker
        target: /etc/forge-harness/worker.toml
    volumes:
      # Each worker takes a folder of its own in it.
      - workers:/home/forge
    healthcheck:
      test: [CMD, forge-harness, worker, --check, --config, /etc/forge-harness/worker.toml]
      interval: 30s
      start_period: 30s

configs:
  worker:
    file: worker.toml

volumes:
  postgres:
  server:
  workers:
