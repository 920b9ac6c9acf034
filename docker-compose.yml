# One Kafka broker and one worker, both published on the host's loopback only.
# With `--profile sharded`, three sharded workers take that worker's place.
name: segue

x-worker: &worker
  build: .
  restart: unless-stopped
  depends_on:
    kafka:
      condition: service_healthy
  # The image's health check asks /ready. A stop writes a checkpoint, which needs some time.
  stop_grace_period: 60s

x-sharded: &sharded
  <<: *worker
  profiles: [sharded]
  environment:
    SEGUE_BROKER: kafka:19092
    SEGUE_SHARDED: "true"
    SEGUE_TOKENS: /tokens/tokens.json

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 30s
      timeout: 20s
      start_period: 60s
    stop_grace_period: 60s

  worker:
    <<: *worker
    # It runs when no profile is named.
    profiles: [""]
    ports:
      - 127.0.0.1:8000:8000
    environment:
      SEGUE_BROKER: kafka:19092
    volumes:
      - worker:/data

  sharded-1:
    <<: *sharded
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["sharded-1:/data", "tokens:/tokens"]

  sharded-2:
    <<: *sharded
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["sharded-2:/data", "tokens:/tokens"]

  sharded-3:
    <<: *sharded
    ports: ["127.0.0.1:8003:8000"]
    volumes: ["sharded-3:/data", "tokens:/tokens"]

volumes:
  kafka:
  worker:
  sharded-1:
  sharded-2:
  sharded-3:
  tokens:
