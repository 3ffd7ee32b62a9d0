{{/* The user's config, with the keys that a pod needs added. The text is parsed only to be checked. */}}
{{- define "semroute.config" -}}
{{- $text := required "config is empty: give semroute's config with --set-file config=semroute.yaml" .Values.config | default "" -}}
{{- $given := fromYaml $text -}}
{{- with $given.Error }}{{ fail (printf "config is no YAML mapping: %s" .) }}{{ end -}}
{{- $added := dict -}}

{{- if not (hasKey $given "stateDir") -}}
  {{- $_ := set $added "stateDir" "/var/lib/semroute" -}}
{{- else if ne (toString $given.stateDir | clean) "/var/lib/semroute" -}}
  {{- fail "config: stateDir has to be /var/lib/semroute, where the pod's volume is: remove the key" -}}
{{- end -}}

{{- if not (hasKey $given "http") -}}
  {{- $_ := required "apiToken.secret is empty: name the Secret with the API's token, or give the config its own `http`" .Values.apiToken.secret -}}
  {{- $_ := set $added "http" (dict "listen" "0.0.0.0:8480" "token" "${file:.api-token}") -}}
{{- else if not (and (kindIs "map" $given.http) (has $given.http.listen (list "0.0.0.0:8480" "[::]:8480"))) -}}
  {{- fail "config: http.listen has to be 0.0.0.0:8480 or [::]:8480, where the probes and the Service call" -}}
{{- end -}}

{{- /* The default is one for each core of the node, since the container has no CPU limit. */ -}}
{{- if not (hasKey $given "workers") }}{{ $_ := set $added "workers" 2 }}{{ end -}}

{{- if $added -}}
  {{- $text = printf "%s\n# Added by the chart.\n%s\n" ($text | trimSuffix "\n") (toYaml $added) -}}
  {{- $whole := fromYaml $text -}}
  {{- range $key := keys $added | sortAlpha -}}
    {{- if not (hasKey $whole $key) -}}
      {{- fail (printf "config: the chart cannot add `%s` at its end: write one top-level key a line, with no indent, and no `---` or `...` after them" $key) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $text -}}
{{- end -}}

{{/* A digest of the keys that need a restart. semroute reloads the others from the mounted ConfigMap. */}}
{{- define "semroute.restartDigest" -}}
{{- $config := include "semroute.config" . | fromYaml -}}
{{- omit $config "authorities" "include" "ingress" "inputs" "prefixes" "providers" "routes" "schemaRegistries" "triggers" | toJson | sha256sum -}}
{{- end -}}
