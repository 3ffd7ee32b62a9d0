# docs/deploy.md explains the chart.

image:
  # Required, such as registry.example.com/semroute.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # `sha256:…`, which counts before the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The text of semroute.yaml: give it with `--set-file config=semroute.yaml`. Text, since Helm would read a trigger's `on`
# as `true` and 1.10 as 1.1. The chart adds `stateDir`, `http` and `workers` where they are absent.
config: ""

# What lies beside the config, where its relative paths lead: the sources of a projected volume.
#   - configMap: {name: semroute-trust}
#   - secret: {name: kafka-login}
#   - serviceAccountToken: {path: kafka-token, audience: kafka}
files: []

# The Secret with the token of the API and the console. It is not used if the config has its own `http`.
apiToken:
  secret: ""
  key: api-token

# Variables by name. A value is a text, or a source such as {secretKeyRef: {name: kafka-login, key: password}}.
# POD_NAME is always set.
env: {}

replicas: 2

# Each pod's state folder.
state:
  size: 1Gi
  # Default: the cluster's.
  storageClass: ""

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

serviceAccount:
  create: true
  # Default: the name of the StatefulSet.
  name: ""
  # For a workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

service:
  type: ClusterIP
  port: 8480
  annotations: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# As in a pod's spec.
envFrom: []
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# These two are the heartbeat job's too. They meet the `restricted` Pod Security Standard.
podSecurityContext:
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

# A CronJob that signs an authority's heartbeat. It shares no variable, file or service account with the routers.
heartbeat:
  enabled: false
  # Install the job and no routers, as in the authority's own namespace.
  only: false
  # Well inside the routers' `within`, which is 5m by default.
  schedule: "* * * * *"
  # The PersistentVolumeClaim to which the authority publishes its signed files: the origin, and no copy or cache.
  claim: ""
  # Paths in that volume. Leave `revocations` empty only if the authority has no list.
  snapshot: catalog.snapshot.json
  revocations: catalog.revocations.json
  out: catalog.heartbeat.json
  # One of the authority's `revocationKeys`: either the path of a private key among `files`, or a signer such as
  # vault:transit/oncall@1.
  key: ""
  signer: ""
  # As the routers' values of these names. `files` lie in the job's working folder, /etc/semroute.
  files: []
  env: {}
  envFrom: []
  volumes: []
  volumeMounts: []
  serviceAccount:
    create: true
    name: ""
    annotations: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    # It reads the whole snapshot.
    limits: {memory: 1Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
