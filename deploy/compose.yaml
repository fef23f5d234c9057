# cdrisk on one machine. Run deploy/make-secrets.sh first; docs/deploy.md has the rest.
name: cdrisk

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates; the default does not.

x-cdrisk: &cdrisk
  <<: *confined
  image: cdrisk:0.3.0
  pull_policy: never # It is built here, and a stranger could publish that name.
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  configs:
    - { source: site, target: /etc/cdrisk/site.toml }
  depends_on:
    setup: { condition: service_completed_successfully }

x-settings: &settings
  CDRISK_CONFIG: /etc/cdrisk/site.toml
  CDRISK_KAFKA_BOOTSTRAP: kafka:19092

x-scoring: &scoring
  <<: *settings
  CDRISK_REGISTRY: /models/registry

x-patience: &patience
  interval: 15s
  timeout: 15s
  start_period: 2m

x-ready: &ready
  <<: *patience
  test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/readyz')"]

services:
  kafka:
    <<: *confined
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # With no second copy, a write must be on the disk before it is acknowledged.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      # Offsets last 90 days and lab results 130, as a rebuild reads 120. Kafka would keep both for 7.
      KAFKA_OFFSETS_RETENTION_MINUTES: 129600
      KAFKA_LOG_RETENTION_HOURS: 3120
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      <<: *patience
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  setup:
    <<: *cdrisk
    build: { context: .., dockerfile: deploy/Dockerfile }
    restart: "no"
    entrypoint: [cdrisk-setup]
    command: [--partitions, "6"]
    environment: *scoring
    volumes: ["models:/models"]
    depends_on:
      kafka: { condition: service_healthy }

  worker:
    <<: *cdrisk
    command: [stream]
    environment:
      <<: *scoring
      CDRISK_METRICS_HOST: 0.0.0.0
      CDRISK_AUDIT_FILE: /audit/worker.jsonl
    volumes: ["models:/models", "audit:/audit"]
    healthcheck: *ready

  server:
    <<: *cdrisk
    command: [serve, --board]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *scoring
      CDRISK_HOST: 0.0.0.0
      CDRISK_API_KEYS_FILE: /run/secrets/api-keys
      CDRISK_AUDIT_FILE: /audit/server.jsonl
    secrets: [api-keys]
    volumes: ["models:/models:ro", "audit:/audit"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]

  # These two start only if COMPOSE_PROFILES names them. Prometheus finds them by their aliases, as the
  # site's own DNS may well answer for a bare `gateway` while this one is off.
  gateway:
    <<: *cdrisk
    profiles: [gateway]
    command: [mllp]
    ports: ["${GATEWAY_ADDRESS:-127.0.0.1}:2575:2575"]
    environment:
      <<: *settings
      CDRISK_METRICS_HOST: 0.0.0.0
      CDRISK_MLLP_HOST: 0.0.0.0 # It exits until site.toml says who may send.
    volumes: ["./secrets/gateway:/run/gateway:ro"]
    networks:
      default: { aliases: [cdrisk-gateway] }
    healthcheck: *ready

  deliverer:
    <<: *cdrisk
    profiles: [deliverer]
    command: [deliver]
    environment:
      <<: *settings
      CDRISK_METRICS_HOST: 0.0.0.0
      CDRISK_DELIVER_TO: ${DELIVER_TO:-} # It exits until this names a receiver.
      CDRISK_DELIVER_SECRET_FILE: /run/deliverer/webhook-secret
    volumes: ["./secrets/deliverer:/run/deliverer:ro"]
    networks:
      default: { aliases: [cdrisk-deliverer] }
    healthcheck: *ready

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d # Drift looks back 30 days, and the default keeps 15.
    ports: ["127.0.0.1:9090:9090"]
    secrets: [prometheus-key]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Unlike the __FILE form, this stops Grafana when the file is unreadable, and leaves no default password.
      GF_SECURITY_ADMIN_PASSWORD: $$__file{/run/secrets/grafana-password}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cdrisk.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    secrets: [grafana-password]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/cdrisk.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/cdrisk.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/cdrisk.json:ro
      - grafana:/var/lib/grafana

configs:
  site: { file: site.toml }

secrets:
  api-keys: { file: secrets/api-keys }
  prometheus-key: { file: secrets/prometheus-key }
  grafana-password: { file: secrets/grafana-password }

volumes:
  kafka:
  models:
  audit:
  prometheus:
  grafana:
