# The log shows which token a sidecar renews its Lease with.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
    verbs: [update]
    resources:
      - group: coordination.k8s.io
        resources: [leases]
