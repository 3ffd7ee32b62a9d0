{{/* At most 42 characters, since a CronJob's name has at most 52 and this one's ends in `-heartbeat`. */}}
{{- define "semroute.name" -}}
{{- $name := ternary .Release.Name (printf "%s-semroute" .Release.Name) (contains "semroute" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 42 | trimAll "-" -}}
{{- end -}}

{{/* Takes the root and a component. The component keeps the heartbeat's pods out of the Services and the budget. */}}
{{- define "semroute.selector" -}}
app.kubernetes.io/name: semroute
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "semroute.labels" -}}
{{ include "semroute.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{/* Takes the root, a component, and what follows the release's name in the object's. */}}
{{- define "semroute.metadata" -}}
name: {{ include "semroute.name" (first .) }}{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "semroute.labels" (initial .) | nindent 2 }}
{{- end -}}

{{/* Prometheus's `job`, which the alert rules and the dashboard take for one consumer group. */}}
{{- define "semroute.job" -}}
{{ .Release.Namespace }}/{{ include "semroute.name" . }}
{{- end -}}

{{- define "semroute.account.router" -}}
{{ .Values.serviceAccount.name | default (include "semroute.name" .) }}
{{- end -}}

{{- define "semroute.account.heartbeat" -}}
{{ .Values.heartbeat.serviceAccount.name | default (printf "%s-heartbeat" (include "semroute.name" .)) }}
{{- end -}}
