services:
  app:
    image: example.test/app
    network_mode: service:db
    sysctls: [kernel.shmmax=1000]
  db:
    image: example.test/db
    hostname: Postgres
    ports: ["15432:5432"]
    links: ["plain:site"]
    extra_hosts: ["host.docker.internal:host-gateway", "six:::1"]
    sysctls: [net.core.somaxconn=512, kernel.msgmax=100]
  side: {image: example.test/x, network_mode: "service:app"}
  web:
    image: example.test/web
    ports: ["8080:80", "443", "53:53/udp", "9100-9110:100"]
    networks: {default: {aliases: [www]}, outer: {}}
    links: ["db:database", "fixed:pinned"]
  helper: {image: example.test/x, network_mode: "service:web"}
  fixed: {image: example.test/x, networks: {back: {ipv4_address: 10.5.0.6}}}
  loose: {image: example.test/x, networks: [back]}
  plain: {image: example.test/x, network_mode: bridge}
  alone: {image: example.test/x, network_mode: none}
networks:
  back: {internal: true, ipam: {config: [{subnet: 10.5.0.0/29}]}}
  outer: {external: true}
