# docs/kubernetes.md explains these. values.schema.json refuses any other key.

image:
  # What `make image` builds.
  repository: localhost/reins
  # The default is the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

clusterDomain: cluster.local
logLevel: info
logFormat: json

# docs/monitoring.md explains these two.
metrics:
  enabled: false
  # NetworkPolicy peers that may scrape. Empty is anyone.
  from: []
  # These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
  podMonitor: {enabled: false, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
tracing:
  # An OTLP collector's gRPC port, such as http://collector.monitoring:4317.
  endpoint: ""
  # A Secret whose key `headers` has NAME=VALUE,NAME=VALUE.
  headersSecret: ""
  # Of the traces that begin in Reins. A caller's trace keeps its own choice.
  sampleRatio: 1

# reins.json, for gateway and approver. It is checked before each install and upgrade.
config: {}
# exec-approvals.json: the rules of sandboxes, and of the gateway's host.
rules: {}

# By id: the service accounts that sign in as an agent, its policy and its sandbox. See docs/workloads.md.
agents: {}
# By name: pods that join as nodes. See docs/workloads.md.
pools: {}

# Without PostgreSQL, each service is one replica with SQLite on a volume.
postgresql:
  # A Secret with a URL for each service. They should name different database users.
  existingSecret: ""
  gatewayKey: gateway
  approverKey: approver
  # For one upgrade: copies the volumes' state to PostgreSQL.
  moveFromVolumes: false

# The gateway's CA is made at install and kept, unless one of these is set.
ca:
  # A kubernetes.io/tls Secret with a CA's certificate and key.
  existingSecret: ""
  # cert-manager's issuer of it: name, and optionally kind and group.
  issuerRef: {}

gateway:
  replicas: 1
  # A Secret with request-hash.key. The default is made at install.
  identitySecret: ""
  # HTTPS has a certificate from the gateway's CA for the Service's names and dnsNames, unless one of the others is set.
  http:
    dnsNames: []
    tlsSecret: ""
    behindTlsProxy: false
  # Allows host=gateway, in a container with none of the gateway's keys. Its commands end with the pod.
  host:
    enabled: false
    # An image built on Reins's. The default is Reins's own.
    image: ""
    extraEnv: []
    extraVolumeMounts: []
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {cpu: "2", memory: 2Gi}
  service:
    type: ClusterIP
    annotations: {}
  persistence:
    # Without it and without PostgreSQL, all state ends with the pod.
    enabled: true
    size: 10Gi
    storageClass: ""
    existingClaim: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: "4", memory: 2Gi}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

approver:
  replicas: 1
  # A Secret with the approver's keys and their public halves. The default is made at install.
  identitySecret: ""
  service:
    type: ClusterIP
    annotations: {}
  persistence:
    enabled: true
    size: 1Gi
    storageClass: ""
    existingClaim: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {cpu: "2", memory: 1Gi}
  # For the secrets of chat, OIDC and the reviewer.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Agents' commands run in pods. Their settings are under sandbox in config: see docs/sandbox-pods.md.
sandboxes:
  enabled: true
  # One that exists. The default is made for the release, and enforces the restricted profile.
  namespace: ""
  maxPods: 256

# Without a url, people reach the console by `kubectl port-forward`.
console:
  url: ""
  # With a url, one of these three provides TLS.
  tlsSecret: ""
  behindTlsProxy: false
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # The default is the controller's own certificate.
    tlsSecret: ""

# Each list holds NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Who may reach the gateway's two doors. Empty is anyone.
  gatewayFrom: []
  # Who may reach the approver's gRPC besides the gateway. Empty is nobody, or anyone if its Service is not a ClusterIP.
  approverFrom: []
  # Who may reach the console once it has a url. Empty is anyone.
  consoleFrom: []

# For every pod. Where the cluster assigns users, as OpenShift does, set the first three to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
