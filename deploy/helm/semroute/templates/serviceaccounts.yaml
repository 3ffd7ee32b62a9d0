{{- $parts := dict }}
{{- if not .Values.heartbeat.only }}{{ $_ := set $parts "router" .Values }}{{ end }}
{{- if .Values.heartbeat.enabled }}{{ $_ := set $parts "heartbeat" .Values.heartbeat }}{{ end }}
{{- range $component, $part := $parts }}
{{- if $part.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include (print "semroute.account." $component) $ | quote }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "semroute.labels" (list $ $component) | nindent 4 }}
  {{- with $part.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- else if not $part.serviceAccount.name }}
{{- fail (printf "%sserviceAccount.name is empty: name the account, or let the chart create one" (ternary "" "heartbeat." (eq $component "router"))) }}
{{- end }}
{{- end }}
