{{- if not .Values.heartbeat.only }}
{{- $name := include "semroute.name" . }}
{{- range .Values.volumes }}
{{- if has .name (list "config" "state" "tmp") }}{{ fail (printf "volumes: the chart has a volume named %s already" .name) }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "semroute.metadata" (list . "router" "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-pods
  # No pod needs another, so one that is not ready should keep no other from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "semroute.selector" (list . "router") | nindent 6 }}
  template:
    metadata:
      {{- /* No version among the labels: a new chart alone is no cause for a restart. */}}
      labels: {{- merge (include "semroute.selector" (list . "router") | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/restart-keys" (include "semroute.restartDigest" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "semroute.account.router" . | quote }}
      terminationGracePeriodSeconds: 60
      {{- include "semroute.pod" (list . .Values) | nindent 6 }}
      containers:
        - {{- include "semroute.container" (list . .Values) | nindent 10 }}
          args: [run, --json, --config, /etc/semroute/semroute.yaml]
          ports:
            - {name: http, containerPort: 8480}
          # semroute listens only once its snapshots are verified.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart does not mend Kafka.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # SIGTERM closes the listener at once, so let the Service drop the pod first.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          # No subPath: a file mounted with it never changes, and so would never reload.
          volumeMounts:
            - {name: config, mountPath: /etc/semroute, readOnly: true}
            - {name: state, mountPath: /var/lib/semroute}
            # `semroute repair` sorts there.
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: {{ $name }}}
              {{- if not (hasKey (fromYaml .Values.config) "http") }}
              - secret:
                  name: {{ quote .Values.apiToken.secret }}
                  items: [{key: {{ quote .Values.apiToken.key }}, path: .api-token}]
              {{- end }}
              {{- range .Values.files }}
              - {{ toJson . }}
              {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.state.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.state.size }}}
{{- end }}
