x-note: dropped
services:
  app:
    image: example.test/app
    build:
      context: ..
      dockerfile_inline: "FROM scratch\nENV A=$$B"
      target: dev
      args: [GIVEN=1, ABSENT]
      additional_contexts: {docs: ../docs, far: /opt, base: "docker-image://example.test/base"}
      secrets: [key]
      network: host
    user: dev
    working_dir: /w/src
    entrypoint: [/init]
    command: sh -c 'echo $$HOME'
    environment: [PRICE=$$5, BOTH=service, ABSENT, "EMPTY=${NOPE}"]
    healthcheck: {test: "test -e /ready", interval: 2s, retries: 5, start_period: 1m}
    depends_on:
      db: {condition: service_healthy}
      migrate: {condition: service_completed_successfully}
      spare: {condition: service_started, required: false}
      hidden: {condition: service_started, required: false}
  db:
    image: example.test/db@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    container_name: the-db
    environment: [PASSWORD=a$$b, ABSENT]
    cpus: 8
    deploy: {replicas: 1, resources: {reservations: {devices: [{capabilities: [gpu]}]}}}
  migrate: {image: example.test/app, depends_on: {db: {condition: service_healthy}}}
  spare: {build: ../spare, deploy: {replicas: 3}}
  hidden: {image: example.test/x, profiles: [debug]}
  idle: {image: example.test/x, scale: 0}
  proxy:
    image: example.test/proxy
    pid: service:app
    depends_on: {app: {condition: service_healthy}, spare: {condition: service_healthy}}
  tests: {image: example.test/x, depends_on: [proxy]}
secrets:
  key: {file: ./key.txt}
