{{- if not .Values.heartbeat.only }}
# For the API, the console and the ingress.
apiVersion: v1
kind: Service
metadata:
  {{- include "semroute.metadata" (list . "router" "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "semroute.selector" (list . "router") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
# Names each pod, also one that is not ready: its status and its metrics then say why.
apiVersion: v1
kind: Service
metadata:
  {{- include "semroute.metadata" (list . "pods" "-pods") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "semroute.selector" (list . "router") | nindent 4 }}
  ports:
    - {name: http, port: 8480, targetPort: http}
{{- end }}
