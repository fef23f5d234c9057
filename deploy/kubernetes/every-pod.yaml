# Merged into every pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-pod
spec:
  template:
    spec:
      # Or a Service named cdrisk would set CDRISK_PORT to tcp://ADDRESS:PORT, which is no valid setting.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30 # Above the server's preStop plus the setting grace_seconds.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: cdrisk
          image: cdrisk
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          envFrom:
            - configMapRef: { name: cdrisk-settings }
          volumeMounts:
            - { name: site, mountPath: /etc/cdrisk }
            - { name: kafka, mountPath: /run/kafka }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: site
          configMap: { name: cdrisk-site }
        - name: scratch
          emptyDir: { medium: Memory, sizeLimit: 256Mi }
