apiVersion: apps/v1
kind: Deployment
metadata:
  name: perigee
  labels: {app.kubernetes.io/name: perigee}
spec:
  # No `replicas`: each apply would undo the autoscaler's work.
  selector:
    matchLabels: {app.kubernetes.io/name: perigee}
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: perigee}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 100  # 70 s delay + 20 s drain + 10 s to close the store.
      containers:
        - name: perigee
          image: perigee
          imagePullPolicy: IfNotPresent
          args: [serve]
          # Flags are given as variables, which an overlay can replace one by one.
          env:
            # A client looks for pods again only when a connection ends. This ends each in 27 to
            # 33 s, so that new pods get their share.
            - {name: PERIGEE_MAX_CONNECTION_AGE, value: 30s}
            # Serves on until every client has left: 30 s for which DNS may still give this pod,
            # + 33 s until the next look-up (gRPC makes at most one in 30 s), + 7 s for the
            # endpoints to change.
            - {name: PERIGEE_SHUTDOWN_DELAY, value: 70s}
            # Then calls finish, and watchers are told to reconnect.
            - {name: PERIGEE_DRAIN_TIMEOUT, value: 20s}
            - {name: PERIGEE_LISTEN, value: "0.0.0.0:50051"}
            - {name: PERIGEE_METRICS_LISTEN, value: "0.0.0.0:9464"}
            - {name: PERIGEE_AUTH_FILE, value: /run/secrets/auth/auth}
            - {name: PERIGEE_TLS_CERT, value: /run/secrets/tls/tls.crt}
            - {name: PERIGEE_TLS_KEY, value: /run/secrets/tls/tls.key}
            # Keeps strangers away from gRPC's HTTP/2 parser. See docs/security.md.
            - {name: PERIGEE_TLS_CLIENT_CA, value: /run/secrets/client-ca/ca.crt}
            - {name: PERIGEE_TLS_REQUIRE_CLIENT_CERT, value: "true"}
            - {name: PERIGEE_LOG_FORMAT, value: json}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          startupProbe:  # 5 minutes, for a file: store to recover.
            httpGet: {port: 9464, path: /livez}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:  # Holds while the store is down, which a restart would not mend.
            httpGet: {port: 9464, path: /livez}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:  # Fails while the store is down, and from SIGTERM on.
            httpGet: {port: 9464, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          resources:  # The server takes its workers and memory budgets from the limits.
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:  # Without subPath, which would hide changes from the server.
            - {name: auth, mountPath: /run/secrets/auth, readOnly: true}
            - {name: tls, mountPath: /run/secrets/tls, readOnly: true}
            - {name: client-ca, mountPath: /run/secrets/client-ca, readOnly: true}
      volumes:
        - name: auth
          secret: {secretName: perigee-auth, defaultMode: 0440}
        - name: tls
          secret: {secretName: perigee-tls, defaultMode: 0440}
        - name: client-ca
          secret: {secretName: perigee-client-ca, defaultMode: 0440}
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would be PERIGEE_* variables too.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: perigee}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: perigee}
