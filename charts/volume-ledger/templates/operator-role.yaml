# Together with volume-ledger-viewer, this allows every plugin command except eject and restore --claim.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volume-ledger-operator
  labels:
    {{- include "volume-ledger.labels" . | nindent 4 }}
rules:
  - apiGroups: [volumeledger.io]
    resources: [volumeprovisioningintents]
    verbs: [patch, delete]
  - apiGroups: [volumeledger.io]
    resources: [deletionpauses]
    verbs: [create, delete]
  # A driver's Lease shows whether its sidecar obeys a pause.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  # The rest is for doctor.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
