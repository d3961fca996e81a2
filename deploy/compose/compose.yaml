# scalstream with Kafka, Prometheus and Grafana, to try on one machine. See docs/operations.md.
name: scalstream

services:
  kafka:
    image: apache/kafka:4.0.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped

  create-topic:
    image: apache/kafka:4.0.1
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic documents --partitions 3
    depends_on: [kafka]

  scalstream:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    environment:
      ADMIN_TOKEN: ${ADMIN_TOKEN:?set it to 16 or more characters}
      VIEWER_TOKEN: ${VIEWER_TOKEN:?set it to 16 or more characters}
    ports: ["127.0.0.1:9746:9746"]
    volumes:
      - ./scalstream.toml:/etc/scalstream/scalstream.toml:ro
      - state:/var/lib/scalstream
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      create-topic: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [viewer-token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/scalstream.yml:ro
      - ../grafana-dashboard.json:/etc/grafana/dashboards/scalstream.json:ro
    restart: unless-stopped

secrets:
  viewer-token: {environment: VIEWER_TOKEN}

volumes:
  kafka:
  prometheus:
  state:
