global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [records.yml, alerts.yml]

# The rules and the dashboard rely on these job names.
scrape_configs:
  - job_name: cdrisk-worker
    # The name resolves to every replica.
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464 }

  - job_name: cdrisk-server
    authorization:
      credentials_file: /run/secrets/prometheus-key
    static_configs:
      - targets: ["server:8000"]

  # While one of these is off, its name does not resolve, so there is no target that could be down.
  - job_name: cdrisk-gateway
    dns_sd_configs:
      - { names: [cdrisk-gateway], type: A, port: 9464 }

  - job_name: cdrisk-deliverer
    dns_sd_configs:
      - { names: [cdrisk-deliverer], type: A, port: 9464 }
