apiVersion: apps/v1
kind: Deployment
metadata:
  name: cdrisk-gateway
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/name: cdrisk-gateway }
    spec:
      containers:
        - name: cdrisk
          args: [mllp]
          env:
            - { name: CDRISK_METRICS_HOST, value: 0.0.0.0 }
            - { name: CDRISK_MLLP_HOST, value: 0.0.0.0 } # It exits until site.toml says who may send.
            - name: CDRISK_KAFKA_USERNAME
              valueFrom:
                secretKeyRef: { name: cdrisk-gateway-kafka, key: username }
          ports:
            - { name: metrics, containerPort: 9464 }
            - { name: mllp, containerPort: 2575 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart does not cure an outage of Kafka.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: gateway, mountPath: /run/gateway }
      volumes:
        - name: kafka
          secret: { secretName: cdrisk-gateway-kafka }
        - name: gateway
          secret: { secretName: cdrisk-gateway, optional: true } # A list of senders needs no certificate.
---
apiVersion: v1
kind: Service
metadata:
  name: cdrisk-gateway
spec:
  # No gateway is ready in an outage of Kafka. Senders must then get AR, and not a refused connection.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: cdrisk-gateway }
  ports:
    - { name: mllp, port: 2575, targetPort: mllp }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cdrisk-gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-gateway }
