services:
  web:
    image: site
    init: true
    restart: unless-stopped
    ports: ["8080:80"]
    volumes: [".:/src:ro"]
