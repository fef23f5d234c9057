# Merged into the worker, the server and the setup job. The gateway and the deliverer, which talk to other systems,
# get neither this Kafka user, nor the registry, nor the audit trail.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scoring-pods
spec:
  template:
    spec:
      containers:
        - name: cdrisk
          env:
            - { name: CDRISK_REGISTRY, value: /models/registry }
            - name: CDRISK_KAFKA_USERNAME
              valueFrom:
                secretKeyRef: { name: cdrisk-kafka, key: username }
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            # A file for each pod: on a network volume, appends from several machines can overwrite each other.
            - name: CDRISK_AUDIT_FILE
              value: /audit/$(POD_NAME).jsonl
          volumeMounts:
            - { name: models, mountPath: /models }
            - { name: audit, mountPath: /audit }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: cdrisk-models }
        - name: audit
          persistentVolumeClaim: { claimName: cdrisk-audit }
        - name: kafka
          secret: { secretName: cdrisk-kafka }
