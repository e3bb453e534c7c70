services:
  web:
    image: site
    init: true
    ports: ["8080:80"]
    volumes: [".:/src:ro"]
