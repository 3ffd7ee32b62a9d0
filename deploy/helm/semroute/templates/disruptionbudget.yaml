{{- if and .Values.disruptionBudget.enabled (not .Values.heartbeat.only) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "semroute.metadata" (list . "router" "") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  # No pod is ready while Kafka is down, and that should not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "semroute.selector" (list . "router") | nindent 6 }}
{{- end }}
