{{- if and .Values.prometheusRule.enabled (not .Values.heartbeat.only) }}
{{- if not .Values.serviceMonitor.enabled }}
{{- fail "prometheusRule needs serviceMonitor.enabled, which gives the series the `job` that the rules ask for" }}
{{- end }}
{{- $rules := .Files.Get "files/alerts.yml" | fromYaml }}
{{- if not $rules.groups }}{{ fail "files/alerts.yml has no rules: it is a link to deploy/prometheus/alerts.yml, so copy the chart with `cp -RL`" }}{{ end }}
{{- /* Each rule is bound to this release's job, or every release would raise every other's alerts too. */}}
{{- $job := printf "job=%q" (include "semroute.job" .) }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $bound := regexReplaceAll `\bsemroute_\w+` (.expr | replace `job="semroute"` $job) (printf "${0}{%s}" $job) }}
{{- $_ := set . "expr" ($bound | replace "}{" ",") }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "semroute.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict) .Values.prometheusRule.labels (include "semroute.labels" (list . "router") | fromYaml) | toYaml | nindent 4 }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
