# Kafka alone:   docker compose up kafka
# Everything:    HEADRACE_TOKEN=$(openssl rand -hex 16) docker compose up
services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    # One KAFKA_ variable discards the image's whole default configuration, so all of it is here.
    environment:
      CLUSTER_ID: aGVhZHJhY2UtbG9jYWwtMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: OUTSIDE://:9092,INSIDE://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: OUTSIDE://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: OUTSIDE:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-topics.sh", "--bootstrap-server", "kafka:19092", "--list"]
      interval: 10s
      timeout: 20s
      retries: 12

  headrace:
    build: .
    command: ["serve", "--host", "0.0.0.0", "--port", "8470"]
    ports: ["127.0.0.1:8470:8470"]
    # Without a token it refuses to start, and says so.
    environment: [HEADRACE_TOKEN]
    restart: "on-failure:5"
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/readyz')"]
      interval: 5s
      timeout: 5s
      retries: 24

  replay: &replay
    build: .
    command: ["replay", "shuttle.csv", "--kafka", "kafka:19092", "--rate", "500"]
    restart: "on-failure:5"
    depends_on:
      headrace: { condition: service_healthy }

  replay-phishing:
    <<: *replay
    command: ["replay", "phishing.csv", "--kafka", "kafka:19092", "--rate", "20"]

  replay-chicks:
    <<: *replay
    command: ["replay", "chicks.csv", "--kafka", "kafka:19092", "--rate", "10"]

volumes:
  kafka-data: {}
