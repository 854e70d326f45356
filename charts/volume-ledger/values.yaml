sidecars:
  # -- The service accounts that sidecars run as, each as `{namespace, name}`.
  # They get the sidecar's role, and access to Leases in their own namespace, which must exist.
  # An account that is left out of an upgrade loses the role.
  serviceAccounts: []

image:
  # -- The repository that you pushed the image to. There is no public image: see docs/install.md.
  repository: localhost/volume-ledger
  # -- The image's tag. Empty means the chart's appVersion.
  tag: ""
  # -- A digest (`sha256:...`), which overrides the tag.
  digest: ""
  # -- When the kubelet pulls the image.
  pullPolicy: IfNotPresent
  # -- Secrets for pulling the image, each as `{name}`.
  pullSecrets: []

exporter:
  # -- Run the exporter. If false, the ServiceMonitor, the alerts and the dashboard are not created either.
  enabled: true
  # -- The drivers that are expected to use Volume Ledger. A driver that has an intent is
  # always monitored. A driver listed here is also monitored while it has none.
  drivers: []
  # -- The number of exporter pods. Each reports the whole cluster, and the alerts and the dashboard remove the duplicates.
  replicas: 1
  # -- The port of the metrics and the probes.
  port: 8080
  # -- The container's requests and limits.
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 256Mi
  # -- The pod's security context. On OpenShift, set runAsUser and runAsGroup to null.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  # -- Extra labels for the pod.
  podLabels: {}
  # -- Annotations for the pod, such as those that your Prometheus discovers targets by.
  podAnnotations: {}
  # -- The pod's node selector.
  nodeSelector:
    kubernetes.io/os: linux
  # -- The pod's tolerations.
  tolerations: []
  # -- The pod's affinity.
  affinity: {}
  # -- The pod's priority class.
  priorityClassName: ""

serviceMonitor:
  # -- Create a ServiceMonitor: `true`, `false`, or `auto` to create one if its CRD is installed.
  enabled: auto
  # -- Extra labels, for your Prometheus's serviceMonitorSelector.
  labels: {}
  # -- How often the exporter is scraped.
  interval: 30s

prometheusRule:
  # -- Create a PrometheusRule: `true`, `false`, or `auto` to create one if its CRD is installed.
  enabled: auto
  # -- Extra labels, for your Prometheus's ruleSelector.
  labels: {}
  # -- Extra labels on every alert, for routing.
  alertLabels: {}
  # -- Where your copy of docs/runbooks.md is served. Empty leaves the links as they are.
  runbookURL: ""
  # -- Changes to individual alerts, by name: `enabled`, `expr`, `for` and `labels`.
  overrides: {}

dashboard:
  # -- Put the Grafana dashboard in a ConfigMap.
  enabled: true
  # -- The labels by which Grafana's sidecar finds it.
  labels:
    grafana_dashboard: "1"
  # -- Annotations, such as the one that names a folder.
  annotations: {}

viewers:
  # -- RBAC subjects that get the read-only ClusterRole volume-ledger-viewer.
  subjects: []

operators:
  # -- RBAC subjects that get volume-ledger-viewer and volume-ledger-operator, and so can pause, restore and delete volumes.
  subjects: []
