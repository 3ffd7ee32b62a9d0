{{- if and .Values.serviceMonitor.enabled (not .Values.heartbeat.only) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "semroute.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "semroute.labels" (list . "router") | fromYaml) | toYaml | nindent 4 }}
spec:
  # One of the two Services, or each pod would be scraped twice.
  selector:
    matchLabels: {{- include "semroute.selector" (list . "pods") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "semroute.job" . | quote }}}
{{- end }}
