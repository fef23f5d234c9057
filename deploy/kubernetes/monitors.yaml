apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cdrisk-worker
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-worker }
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cdrisk-server
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-server }
  podMetricsEndpoints:
    - port: https
      scheme: https
      authorization:
        credentials: { name: cdrisk-keys, key: prometheus-key }
      tlsConfig:
        serverName: cdrisk-server.cdrisk.svc
        ca:
          secret: { name: cdrisk-tls, key: ca.crt }
---
# These two find no pod until theirs are deployed.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cdrisk-gateway
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-gateway }
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cdrisk-deliverer
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-deliverer }
  podMetricsEndpoints:
    - port: metrics
