apiVersion: apps/v1
kind: Deployment
metadata:
  name: cdrisk-deliverer
spec:
  replicas: 2 # Each has its own connection. Set 1 if the receiver takes only one.
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-deliverer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: cdrisk-deliverer }
    spec:
      containers:
        - name: cdrisk
          args: [deliver]
          env:
            - { name: CDRISK_METRICS_HOST, value: 0.0.0.0 }
            - { name: CDRISK_DELIVER_SECRET_FILE, value: /run/deliverer/webhook-secret }
            - name: CDRISK_DELIVER_TO
              valueFrom:
                secretKeyRef: { name: cdrisk-deliverer, key: url }
            - name: CDRISK_KAFKA_USERNAME
              valueFrom:
                secretKeyRef: { name: cdrisk-deliverer-kafka, key: username }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart cures no outage of Kafka or of the receiver.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: deliverer, mountPath: /run/deliverer }
      volumes:
        - name: kafka
          secret: { secretName: cdrisk-deliverer-kafka }
        - name: deliverer
          secret: { secretName: cdrisk-deliverer }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cdrisk-deliverer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: cdrisk-deliverer }
