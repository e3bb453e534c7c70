services:
  app:
    image: example.test/app
    tmpfs: "/scratch:size=1m"
    volumes:
      - ../..:/workspaces:cached
      - ../docs:/docs:ro
      - shared:/shared
      - /anonymous
      - ~/.ssh:/root/.ssh
      - /etc/localtime:/etc/localtime:ro
      - /var/run/docker.sock:/var/run/docker.sock
    volumes_from: ["lender:ro"]
    secrets: [key, token]
  db:
    image: example.test/db
    volumes:
      - shared:/shared
      - data:/data
      - cache:/cache
      - ./init$$.sql:/init.sql:ro
      - ../../other:/other
      - ~/certs:/certs
      - bound:/bound
      - /sys/fs/cgroup:/sys/fs/cgroup:ro
    secrets: [{source: key, target: db-key}, token]
    configs: [{source: inline, target: /etc/db.conf}]
  lender: {image: example.test/x, volumes: [/lent]}
volumes:
  shared:
  data: {external: true}
  cache: {driver_opts: {type: nfs, o: addr=nas.example.test, device: ":/cache"}}
  bound: {driver_opts: {type: none, o: bind, device: ../bound}}
secrets:
  key: {file: ./key.txt}
  token: {environment: TOKEN}
configs:
  inline: {content: "cost = $$1"}
