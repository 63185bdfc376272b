# Three nodes behind nginx. site/ holds cubinetd.toml, access.toml, bucket.key and tls/, all
# readable by user 7455.
name: cubinet

x-node: &node
  image: cubinet
  pull_policy: never
  command:
    - --bucket=${CUBINET_BUCKET:?s3://BUCKET/PREFIX}
    - --bucket-key-file=bucket.key
    - --fleet-proxy=https://cubinet:7455
    - --fleet-proxy-ca=tls/ca.crt
  # The three share one host, and each runs as many compilers as fit into these.
  cpus: ${CUBINET_NODE_CPUS:-1}
  mem_limit: ${CUBINET_NODE_MEMORY:-6g}
  environment:
    - AWS_ACCESS_KEY_ID
    - AWS_SECRET_ACCESS_KEY
    - AWS_SESSION_TOKEN
    - AWS_REGION
    - AWS_ENDPOINT_URL_S3
  volumes: ["./site:/etc/cubinet:ro", "/var/lib/cubinet"]
  stop_grace_period: 330s
  restart: unless-stopped

services:
  # Only one builds the image, since builds of one tag collide.
  node1:
    <<: *node
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
  node2: { <<: *node, depends_on: [node1] }
  node3: { <<: *node, depends_on: [node1] }
  nginx:
    image: nginx:1.28
    depends_on: [node1, node2, node3]
    ports: ["7455:7455"]
    # The name in the certificate.
    networks: { default: { aliases: [cubinet] } }
    # Finds a node that has lost its power within a minute.
    sysctls:
      net.ipv4.tcp_keepalive_time: 20
      net.ipv4.tcp_keepalive_intvl: 4
    volumes:
      - ./nginx/nginx.conf:/etc/nginx/nginx.conf:ro
      - ./nginx/listen.conf:/etc/nginx/listen.conf:ro
      - ./nginx/nodes.conf:/etc/nginx/nodes.conf:ro
      - ./site/tls:/etc/nginx/tls:ro
    restart: unless-stopped
