{{- $job := .Values.heartbeat }}
{{- if and $job.only (not $job.enabled) }}{{ fail "heartbeat.only would install nothing: set heartbeat.enabled too" }}{{ end }}
{{- if $job.enabled }}
{{- if eq (empty $job.key) (empty $job.signer) }}{{ fail "heartbeat needs either `key` or `signer`, and not both" }}{{ end }}
{{- if and (not $job.only) (eq (include "semroute.account.heartbeat" .) (include "semroute.account.router" .)) }}
{{- fail "heartbeat.serviceAccount.name is the routers' too, which would let a router sign: give the job its own" }}
{{- end }}
{{- $_ := required "heartbeat.claim is empty: name the PersistentVolumeClaim to which the signed files are published" $job.claim }}
{{- if and $job.key (not $job.files) (not $job.volumeMounts) }}{{ fail "heartbeat.key is a path, and nothing is mounted: name its Secret under heartbeat.files" }}{{ end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "semroute.metadata" (list . "heartbeat" "-heartbeat") | nindent 2 }}
spec:
  schedule: {{ quote $job.schedule }}
  # Of two runs, the older could overwrite the newer one's file.
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # The next run is the retry, and one that hangs has to make way before the routers' `within` is over.
      backoffLimit: 0
      activeDeadlineSeconds: 110
      template:
        metadata:
          labels: {{- merge (include "semroute.selector" (list . "heartbeat") | fromYaml) $job.podLabels | toYaml | nindent 12 }}
          {{- with $job.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ include "semroute.account.heartbeat" . | quote }}
          {{- include "semroute.pod" (list . $job) | nindent 10 }}
          containers:
            - {{- include "semroute.container" (list . $job) | nindent 14 }}
              args:
                - heartbeat
                - --json
                - {{ print "/srv/published/" $job.snapshot | quote }}
                {{- with $job.revocations }}
                - {{ print "--revocations=/srv/published/" . | quote }}
                {{- end }}
                - {{ print "--out=/srv/published/" $job.out | quote }}
                - {{ ternary (print "--signer=" $job.signer) (print "--key=" $job.key) (empty $job.key) | quote }}
              workingDir: /etc/semroute
              volumeMounts:
                - {name: published, mountPath: /srv/published}
                {{- if $job.files }}
                - {name: files, mountPath: /etc/semroute, readOnly: true}
                {{- end }}
                {{- range $job.volumeMounts }}
                - {{ toJson . }}
                {{- end }}
          volumes:
            - name: published
              persistentVolumeClaim:
                claimName: {{ quote $job.claim }}
            {{- with $job.files }}
            - {name: files, projected: {sources: {{ toJson . }}}}
            {{- end }}
            {{- range $job.volumes }}
            - {{ toJson . }}
            {{- end }}
{{- end }}
