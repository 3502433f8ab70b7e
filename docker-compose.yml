# Every service, one broker, a one-machine HTCondor pool and a mail catcher: docker compose up --build --wait
# For trying things out. The broker takes anyone who can reach this machine's loopback.
name: condor-triage

x-environment: &environment
  CONDOR_TRIAGE_KAFKA_SERVERS: kafka:19092
  CONDOR_TRIAGE_POOL: demo
  CONDOR_TRIAGE_TIMEZONE: UTC
  CONDOR_TRIAGE_CONSOLE_URL: http://localhost:${CONSOLE_PORT:-8618}

# The image brings the health check, which asks /readyz.
x-service: &service
  image: condor-triage:0.3.0
  pull_policy: never
  environment: *environment
  depends_on:
    correlator: {condition: service_healthy}
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.3.1
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    environment:
      KAFKA_NODE_ID: 0
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 0@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,INSIDE://0.0.0.0:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${KAFKA_PORT:-9092},INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 90s
    restart: unless-stopped

  condor:
    image: htcondor/mini:25.13.2-el9
    hostname: mini.example.org
    volumes:
      - ./deploy/compose/condor_config.local:/etc/condor/condor_config.local:ro
      - condor-log:/var/log/condor
    healthcheck:
      test: [CMD, condor_status, -collector]
      interval: 30s
      start_period: 60s

  mail:
    image: axllent/mailpit:v1.20.0
    ports: ["127.0.0.1:${MAIL_PORT:-8025}:8025"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 10s
    restart: unless-stopped

  # It builds the image and creates the topics, so the other services wait for it.
  correlator:
    <<: *service
    build: .
    pull_policy: build
    command: [correlate]
    depends_on:
      kafka: {condition: service_healthy}

  shipper:
    <<: *service
    command: [ship, --logs, /var/log/condor]
    environment:
      <<: *environment
      CONDOR_TRIAGE_HOST: mini.example.org
    pid: service:condor
    init: false  # the pool's container has pid 1, and podman refuses a second
    volumes: ["condor-log:/var/log/condor:ro", "shipper:/var/lib/condor-triage"]
    depends_on: &after-the-pool
      correlator: {condition: service_healthy}
      condor: {condition: service_healthy}

  collector:
    <<: *service
    command: [collect]
    environment:
      <<: *environment
      CONDOR_TRIAGE_COLLECTOR_ADDRESS: 127.0.0.1:9618
    # That pool listens on its own loopback only.
    network_mode: service:condor
    depends_on: *after-the-pool

  notifier:
    <<: *service
    command: [notify]
    environment:
      <<: *environment
      CONDOR_TRIAGE_EMAIL_HOST: mail
      CONDOR_TRIAGE_EMAIL_PORT: 1025
      CONDOR_TRIAGE_EMAIL_SECURITY: none
      CONDOR_TRIAGE_EMAIL_SENDER: condor-triage@example.org
      CONDOR_TRIAGE_EMAIL_TO: admin@example.org
      CONDOR_TRIAGE_SLACK_WEBHOOK: ${CONDOR_TRIAGE_SLACK_WEBHOOK:-}

  archiver:
    <<: *service
    command: [archive]
    volumes: ["archive:/var/lib/condor-triage"]

  # To sign in: docker compose exec console condor-triage serve --link
  console:
    <<: *service
    command: [serve]
    environment:
      <<: *environment
      CONDOR_TRIAGE_CONSOLE_LISTEN: 0.0.0.0:8618
    ports: ["127.0.0.1:${CONSOLE_PORT:-8618}:8618"]
    volumes: ["console:/var/lib/condor-triage"]

  # It needs a key of your own: export CONDOR_TRIAGE_RECEIVER_SHARED_KEY, and add --profile receiver.
  receiver:
    <<: *service
    profiles: [receiver]
    command: [receive]
    environment:
      <<: *environment
      CONDOR_TRIAGE_RECEIVER_LISTEN: 0.0.0.0:24224
      CONDOR_TRIAGE_RECEIVER_SHARED_KEY: ${CONDOR_TRIAGE_RECEIVER_SHARED_KEY:-}
    ports: ["127.0.0.1:${RECEIVER_PORT:-24224}:24224"]

volumes:
  archive:
  condor-log:
  console:
  kafka:
  shipper:
