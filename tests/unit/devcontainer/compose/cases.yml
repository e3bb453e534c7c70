services:
  app:
    build: {context: .., dockerfile: .devcontainer/Dev.Dockerfile}
    command: sleep infinity
    depends_on: [db]
    ports: ["9001:90", {target: 91, published: 9002}]
    volumes: ["..:/w"]
  db: {image: example.test/db}
  cache: {image: "example.test/cache:7"}
  extra: {image: example.test/extra}
