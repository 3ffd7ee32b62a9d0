{{/* What the routers' pods and the heartbeat's have in common. Each takes the root, and that part's values. */}}

{{- define "semroute.pod" -}}
{{- $all := (first .).Values -}}
# semroute calls no Kubernetes API. A workload identity's webhook mounts a token of its own.
automountServiceAccountToken: false
# A Service named `semroute` or `vault` would otherwise set variables that start as theirs do.
enableServiceLinks: false
securityContext: {{- toYaml $all.podSecurityContext | nindent 2 }}
{{- with $all.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "semroute.container" -}}
{{- $root := first . -}}
{{- $part := last . -}}
{{- $image := $root.Values.image -}}
{{- $repository := required "image.repository is empty: name the image, such as registry.example.com/semroute" $image.repository -}}
{{- if hasKey $part.env "POD_NAME" }}{{ fail "env: the chart sets POD_NAME itself" }}{{ end -}}
{{- $version := ternary (printf ":%s" ($image.tag | default $root.Chart.AppVersion)) (printf "@%s" $image.digest) (empty $image.digest) -}}
name: semroute
image: {{ print $repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
env:
  # First, so that another value can hold $(POD_NAME).
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  {{- range $name, $value := $part.env }}
  - name: {{ quote $name }}
    {{ ternary "value" "valueFrom" (kindIs "string" $value) }}: {{ toJson $value }}
  {{- end }}
{{- with $part.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
resources: {{- toYaml $part.resources | nindent 2 }}
securityContext: {{- toYaml $root.Values.securityContext | nindent 2 }}
{{- end -}}
