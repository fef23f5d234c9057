# cdrisk on Kubernetes, against a Kafka that you run. docs/deploy.md says what to set first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cdrisk

images:
  - name: cdrisk
    newName: registry.invalid/cdrisk # Yours.
    newTag: 0.3.0

configMapGenerator:
  - name: cdrisk-settings
    literals:
      - CDRISK_KAFKA_BOOTSTRAP=kafka.invalid:9093 # Yours.
      - CDRISK_KAFKA_GROUP=cdrisk
      - CDRISK_KAFKA_SECURITY=SASL_SSL
      - CDRISK_KAFKA_PASSWORD_FILE=/run/kafka/password
      - CDRISK_KAFKA_CA_FILE=/run/kafka/ca.crt
      - CDRISK_CONFIG=/etc/cdrisk/site.toml
  - name: cdrisk-site
    files: [site.toml]

resources:
  - kubernetes/namespace.yaml
  - kubernetes/volumes.yaml
  - kubernetes/setup.yaml
  - kubernetes/worker.yaml
  - kubernetes/scaling.yaml
  - kubernetes/server.yaml
  - kubernetes/monitors.yaml # Needs the Prometheus Operator.
  # - kubernetes/gateway.yaml # Needs its secrets, and senders in site.toml.
  # - kubernetes/deliverer.yaml # Needs its secrets, which name the receiver.

patches:
  - path: kubernetes/every-pod.yaml
    target: { kind: Deployment|Job }
  - path: kubernetes/scoring-pods.yaml
    target: { kind: Deployment|Job, name: cdrisk-(setup|worker|server) }
