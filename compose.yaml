# PostgreSQL, two servers and a worker. See docs/deployment.md.
name: bookwheel

x-bookwheel: &bookwheel
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}
  env_file: [{path: .env, required: false}]  # for any other setting, such as a chat model
  environment:
    BOOKWHEEL_HOME: postgresql://bookwheel@postgres/bookwheel
    BOOKWHEEL_API_KEY: ${BOOKWHEEL_API_KEY:?Set it to a long secret}
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it to a long secret}
  volumes: [models:/models]

x-server: &server
  <<: *bookwheel
  command: [serve, --host, 0.0.0.0, --no-worker]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]
    start_period: 5m

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=2GB, -c, maintenance_work_mem=1GB, -c, max_wal_size=4GB]
    shm_size: 2gb  # a parallel build of a graph takes maintenance_work_mem from here
    environment:
      POSTGRES_USER: bookwheel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to a long secret}
    volumes: [database:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bookwheel]
      interval: 2s
      retries: 60
  server-1:
    <<: *server
    ports: ["127.0.0.1:8001:8000"]
  server-2:
    <<: *server
    ports: ["127.0.0.1:8002:8000"]
  worker:
    <<: *bookwheel
    command: [worker]

volumes:
  database:
  models:
