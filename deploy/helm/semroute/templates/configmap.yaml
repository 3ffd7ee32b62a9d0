{{- if not .Values.heartbeat.only }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "semroute.metadata" (list . "router" "") | nindent 2 }}
data:
  {{- dict "semroute.yaml" (include "semroute.config" .) | toYaml | nindent 2 }}
{{- end }}
