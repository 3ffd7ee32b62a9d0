apiVersion: v2
name: semroute
description: Routes CloudEvents on Kafka by their governed, signed meaning
type: application
version: 0.1.0
appVersion: 0.1.0
# For `preStop.sleep`.
kubeVersion: ">=1.30.0-0"
