# Gateway, approver and one node, each with only its own keys, on PostgreSQL. See docs/deploying.md.
name: reins

x-restricted: &restricted
  image: ${REINS_IMAGE:-localhost/reins:dev}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:exec,mode=1777"]

x-provided: &provided
  REINS_CONFIG_DIR: /etc/reins
  REINS_IDENTITY_DIR: /identities/own

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      POSTGRES_DB: reins
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put three passwords in .env, as docs/deploying.md shows}
      GATEWAY_PASSWORD: ${GATEWAY_PASSWORD:?}
      APPROVER_PASSWORD: ${APPROVER_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
      - ./users.sql:/docker-entrypoint-initdb.d/users.sql:ro
    networks: [database]
    healthcheck:
      # Over TCP, which is closed while the first start sets things up.
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 2s
      retries: 60

  identities:
    <<: *restricted
    command: [reins-gateway, identities, --dir, /identities]
    network_mode: none
    volumes:
      - gateway-keys:/identities/gateway
      - approver-keys:/identities/approver
      - host-keys:/identities/host

  gateway:
    <<: *restricted
    command: [reins-gateway]
    restart: unless-stopped
    depends_on: &prepared
      identities: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
    environment:
      <<: *provided
      REINS_APPROVER_ADDRESS: approver:7422
      REINS_DATABASE_URL: postgres://gateway:${GATEWAY_PASSWORD}@postgres/reins?sslmode=disable
      REINS_DNS_NAMES: gateway
    volumes:
      - gateway-keys:/identities/own:ro
      - gateway-state:/var/lib/reins
      - ./config:/etc/reins:ro
    networks: [default, database]
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]
    healthcheck:
      test: [CMD, reins, token, list]
      interval: 10s

  approver:
    <<: *restricted
    command: [reins-approver]
    restart: unless-stopped
    depends_on: *prepared
    environment:
      <<: *provided
      REINS_GATEWAY_ADDRESS: gateway:7420
      REINS_DATABASE_URL: postgres://approver:${APPROVER_PASSWORD}@postgres/reins?sslmode=disable
    volumes:
      - approver-keys:/identities/own:ro
      - approver-state:/var/lib/reins
      - ./config:/etc/reins:ro
    networks: [default, database]
    ports: ["127.0.0.1:7422:7422", "127.0.0.1:7423:7423"]
    healthcheck:
      test: [CMD, reins, approvals, list]
      interval: 10s

  # Where agents' commands run. It can't reach the database, and they outlive a restart of any other service.
  node:
    <<: *restricted
    profiles: [node]
    image: ${NODE_IMAGE:-${REINS_IMAGE:-localhost/reins:dev}}
    command: [reins-node, --name, worker, --gateway, "gateway:7420", "--join=${JOIN_CODE:-}"]
    restart: unless-stopped
    volumes:
      - node-state:/var/lib/reins
      - node-home:/home/reins
    healthcheck:
      test: [CMD, reins-node, ready]
      interval: 10s

networks:
  database: {internal: true}

volumes:
  database:
  gateway-keys:
  approver-keys:
  host-keys:
  gateway-state:
  approver-state:
  node-state:
  node-home:
