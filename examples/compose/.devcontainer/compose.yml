# The built-in image needs no registry. `--env IMAGE=busybox` is much smaller.
services:
  app:
    image: ${IMAGE:-localhost/workspaced/base}
    working_dir: /guestbook
    command: ./net serve 8000 ./guestbook list
    environment:
      DATABASE: db
    volumes:
      - ..:/guestbook
      - backups:/backups
    ports:
      - "9001:8000"
      - { target: 8001, published: 9002 } # the clock, which is on this network
    healthcheck:
      test: ./net ask localhost 8000
    depends_on:
      db: { condition: service_healthy }

  db:
    image: ${IMAGE:-localhost/workspaced/base}
    init: true
    working_dir: /guestbook
    command: ./database
    volumes:
      - ..:/guestbook:ro
      - data:/data
      - backups:/backups
    healthcheck:
      test: ./net ask localhost 5432 list
      interval: 5m
      start_period: 2m
      start_interval: 2s

  clock:
    image: ${IMAGE:-localhost/workspaced/base}
    init: true
    network_mode: service:app
    command: /net serve 8001 date
    volumes:
      - ../net:/net:ro
    depends_on:
      app: { condition: service_healthy }

  backup:
    image: ${IMAGE:-localhost/workspaced/base}
    command: cp /data/entries /backups/
    volumes:
      - data:/data:ro
      - backups:/backups

volumes:
  data:
  backups:
