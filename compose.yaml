# Two servers that share PostgreSQL and S3, and a Dask cluster for their jobs. Only the servers' ports are published.
#   MANYWAY_API_KEY=… STORE_PASSWORD=… docker compose up --build
x-manyway: &manyway
  build:
    context: .
    args: {EXTRAS: "onnx,postgres,s3,dask"}
  restart: unless-stopped

x-server: &server
  <<: *manyway
  environment:
    MANYWAY_API_KEY: ${MANYWAY_API_KEY:?set a long random key}
    MANYWAY_DATABASE_URL: postgresql://manyway:${STORE_PASSWORD:?set a password of letters and digits}@postgres/manyway
    MANYWAY_STORAGE_URL: s3://manyway
    MANYWAY_DASK_ADDRESS: tcp://scheduler:8786
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_ACCESS_KEY_ID: manyway
    AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}
  stop_grace_period: 15s
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_started}
    scheduler: {condition: service_started}

services:
  first:
    <<: *server
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["first:/data"]
  second:
    <<: *server
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["second:/data"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: manyway
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, localhost]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
  s3:
    image: chrislusf/seaweedfs
    restart: unless-stopped
    # It makes the bucket at the first write.
    command: server -s3 -dir=/data -master.telemetry=false
    environment:
      AWS_ACCESS_KEY_ID: manyway
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}
    volumes: ["s3:/data"]
  scheduler:
    <<: *manyway
    entrypoint: [dask, scheduler, --no-dashboard]
    healthcheck: {disable: true}
  dask-worker:
    <<: *manyway
    entrypoint: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    healthcheck: {disable: true}
    deploy: {replicas: 2}

volumes:
  first:
  second:
  postgres:
  s3:
