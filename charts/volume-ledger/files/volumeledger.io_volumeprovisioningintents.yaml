---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: volumeprovisioningintents.volumeledger.io
spec:
  group: volumeledger.io
  names:
    kind: VolumeProvisioningIntent
    listKind: VolumeProvisioningIntentList
    plural: volumeprovisioningintents
    shortNames:
    - volumeintents
    - volumeintent
    - vpi
    singular: volumeprovisioningintent
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .spec['current.claim.namespace','claim.namespace']
      name: Namespace
      type: string
    - jsonPath: .spec['current.claim.name','claim.name']
      name: Claim
      type: string
    - jsonPath: .spec['current.storageClassName','class.name']
      name: Class
      type: string
    - jsonPath: .spec.size
      name: Size
      type: string
    - jsonPath: .spec.hold
      name: Hold
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.driver
      name: Driver
      priority: 1
      type: string
    - jsonPath: .spec.volumeHandle
      name: Handle
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VolumeProvisioningIntent records one CreateVolume request before it is sent,
          and follows the volume for as long as that lives. Deleting an intent only
          forgets it, along with any hold or delay that it has. Schema revision 3.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec holds the request and each fact that cannot be observed
              again.
            properties:
              calledOff:
                description: calledOff counts the times that it did so.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              claim:
                description: claim is the claim that asked for the volume. See also
                  current.
                properties:
                  name:
                    description: name is the claim's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace is the claim's namespace.
                    maxLength: 253
                    type: string
                  uid:
                    description: uid tells the claim from others that had its name.
                    maxLength: 128
                    type: string
                required:
                - name
                - namespace
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: claim is immutable
                  rule: self == oldSelf
              class:
                description: class is the StorageClass that the request was built
                  from.
                properties:
                  name:
                    description: name is the class's name.
                    maxLength: 253
                    type: string
                  uid:
                    description: uid tells the class from others that had its name.
                      Adopted intents have none.
                    maxLength: 128
                    type: string
                required:
                - name
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: class is immutable
                  rule: self == oldSelf
              clusterID:
                description: |-
                  clusterID is the UID of the kube-system namespace where the intent was
                  recorded. In any other cluster its volume is never deleted unasked.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: clusterID is immutable
                  rule: self == oldSelf
              current:
                description: |-
                  current is what the volume's PersistentVolume said when last seen. It is
                  absent while that agrees with the fields above.
                properties:
                  claim:
                    description: claim is the last claim that the volume was bound
                      to.
                    properties:
                      name:
                        description: name is the claim's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the claim's namespace.
                        maxLength: 253
                        type: string
                      uid:
                        description: uid tells the claim from others that had its
                          name.
                        maxLength: 128
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  secretRef:
                    description: |-
                      secretRef names the secret for DeleteVolume. An empty name says that there
                      is none. If it is absent, the class says.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  storageClassName:
                    description: storageClassName is the PersistentVolume's class.
                    maxLength: 253
                    type: string
                  template:
                    description: template has the access modes, options and other
                      secrets.
                    properties:
                      accessModes:
                        description: accessModes are the claim's access modes.
                        items:
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      attributesClassName:
                        description: attributesClassName is the claim's VolumeAttributesClass.
                        maxLength: 253
                        type: string
                      claimResourceVersion:
                        description: claimResourceVersion is the version of the claim
                          that the request was built from.
                        maxLength: 128
                        type: string
                      controllerExpandSecretRef:
                        description: controllerExpandSecretRef names the secret for
                          expanding the volume.
                        properties:
                          name:
                            description: name is the secret's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the secret's namespace.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      controllerModifySecretRef:
                        description: controllerModifySecretRef names the secret for
                          modifying the volume.
                        properties:
                          name:
                            description: name is the secret's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the secret's namespace.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      controllerPublishSecretRef:
                        description: controllerPublishSecretRef names the secret for
                          attaching the volume.
                        properties:
                          name:
                            description: name is the secret's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the secret's namespace.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      fsType:
                        description: fsType is the file system asked for. Block volumes
                          have none.
                        type: string
                      inTreePlugin:
                        description: |-
                          inTreePlugin is set for a class of a migrated in-tree plugin. The
                          PersistentVolume is then stored in that plugin's form.
                        maxLength: 253
                        type: string
                      mountOptions:
                        description: mountOptions are the class's mount options.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      nodeExpandSecretRef:
                        description: nodeExpandSecretRef names the secret for expanding
                          the volume on a node.
                        properties:
                          name:
                            description: name is the secret's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the secret's namespace.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      nodePublishSecretRef:
                        description: nodePublishSecretRef names the secret for mounting
                          the volume into a pod.
                        properties:
                          name:
                            description: name is the secret's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the secret's namespace.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      nodeStageSecretRef:
                        description: nodeStageSecretRef names the secret for staging
                          the volume on a node.
                        properties:
                          name:
                            description: name is the secret's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the secret's namespace.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      readOnly:
                        description: readOnly makes the volume be attached read-only.
                        type: boolean
                      volumeMode:
                        description: volumeMode is Filesystem or Block.
                        enum:
                        - Filesystem
                        - Block
                        type: string
                    required:
                    - accessModes
                    - volumeMode
                    type: object
                    x-kubernetes-map-type: atomic
                  volume:
                    description: volume has the attributes and the topology.
                    properties:
                      accessibleTopology:
                        description: accessibleTopology lists the segments that can
                          reach the volume.
                        items:
                          additionalProperties:
                            type: string
                          description: 'Segment is one topology segment: a value for
                            each key.'
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      context:
                        additionalProperties:
                          type: string
                        description: context is the volume context, which becomes
                          the volume attributes.
                        type: object
                      defect:
                        description: |-
                          defect says why the volume cannot serve the claim. Such a volume is never
                          published for it.
                        enum:
                        - TooSmall
                        - SourceIgnored
                        - Malformed
                        type: string
                    type: object
                type: object
              dataSharing:
                description: |-
                  dataSharing is Never if the request was shown to give the volume data of its
                  own. With any other value, or none, the volume is not deleted as an orphan, nor
                  after a wait. An adopted volume gets its class's when it gets a deletionDelay.
                enum:
                - Never
                - Possible
                - Always
                - ByClaimName
                type: string
                x-kubernetes-validations:
                - message: dataSharing is immutable
                  rule: self == oldSelf
              dataSharingCause:
                description: dataSharingCause names what keeps dataSharing from being
                  Never.
                maxLength: 1024
                type: string
              deletionDelay:
                description: |-
                  deletionDelay is what the class's volumeledger.io/deletion-delay annotation
                  has said. It counts even once the annotation or the class is gone.
                properties:
                  invalid:
                    description: |-
                      invalid means that the annotation was last seen with a value that is no
                      duration. The volume is kept while that is so.
                    type: boolean
                  seconds:
                    description: seconds is the longest delay that was seen.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              discarded:
                description: |-
                  discarded is the mark that DeleteVolume may have been sent. Only the sidecar
                  that has just set it, and then sent nothing, takes it back.
                type: boolean
              driver:
                description: driver is the name of the CSI driver.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: driver is immutable
                  rule: self == oldSelf
              heldAs:
                description: |-
                  heldAs is the gravest reason that the sidecar has seen to hold the volume.
                  It stays when its cause goes.
                maxLength: 64
                type: string
              hold:
                description: |-
                  hold is an operator's hold: while it is set, the volume is not deleted, even
                  if its PersistentVolume is Released.
                type: boolean
              inDoubt:
                description: |-
                  inDoubt means that a call may have made a volume that was not reported.
                  Only a handle ends doubt.
                type: boolean
              node:
                description: |-
                  node is the node whose sidecar alone may make calls for this intent. It is
                  set only where each node runs its own sidecar.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: node is immutable
                  rule: self == oldSelf
              order:
                description: order is an operator's order, which the sidecar carries
                  out or refuses.
                properties:
                  action:
                    description: |-
                      action is Delete (the backend volume), Retry (the pending call, with a new
                      resolve timeout) or Restore (give the volume a PersistentVolume, or reserve its
                      Released one, for a claim).
                    enum:
                    - Delete
                    - Retry
                    - Restore
                    type: string
                  claimUID:
                    description: |-
                      claimUID is the UID in the claimRef of the Released PersistentVolume that the
                      operator saw. An order is refused for any other PersistentVolume, so it cannot
                      reach a volume that has been used again since.
                    maxLength: 128
                    type: string
                  intentUID:
                    description: |-
                      intentUID is the UID of the intent that the operator saw. On any other
                      object, such as a restored copy, the order is refused.
                    maxLength: 128
                    minLength: 1
                    type: string
                  issuedAt:
                    description: issuedAt is when the order was given.
                    format: date-time
                    pattern: ^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][01][0-9]:[0-5][0-9])$
                    type: string
                  issuedBy:
                    description: issuedBy is the user who gave the order, as stated
                      by the client that wrote it.
                    maxLength: 253
                    type: string
                  restore:
                    description: restore adds to, or overrides, what the intent knows
                      of the PersistentVolume.
                    properties:
                      accessModes:
                        description: accessModes replace the template's. With neither,
                          ReadWriteOnce is used.
                        items:
                          enum:
                          - ReadWriteOnce
                          - ReadOnlyMany
                          - ReadWriteMany
                          - ReadWriteOncePod
                          type: string
                        maxItems: 4
                        type: array
                        x-kubernetes-list-type: atomic
                      claim:
                        description: |-
                          claim reserves the PersistentVolume for a claim, which need not exist yet.
                          The default is the volume's last claim or, if it had none, a claim in the
                          namespace default that is named like the intent.
                        properties:
                          name:
                            description: name is the claim's name.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace is the claim's namespace.
                            maxLength: 253
                            type: string
                          uid:
                            description: uid tells the claim from others that had
                              its name.
                            maxLength: 128
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      fsType:
                        description: fsType replaces the template's.
                        maxLength: 253
                        type: string
                      size:
                        allOf:
                        - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        - pattern: ^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$
                        anyOf:
                        - type: integer
                        - type: string
                        description: size replaces the intent's size.
                        maxLength: 64
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        description: storageClassName replaces the intent's class.
                        maxLength: 253
                        type: string
                      volumeMode:
                        description: |-
                          volumeMode replaces the template's. One of the two must give it, since
                          mounting a raw block volume as a file system would format it.
                        enum:
                        - Filesystem
                        - Block
                        type: string
                    type: object
                  secretRef:
                    description: secretRef names the secret for DeleteVolume, in place
                      of any other.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  volumeHandle:
                    description: |-
                      volumeHandle is the volume's ID as the operator found it on the backend,
                      for an intent that has none.
                    maxLength: 32768
                    minLength: 1
                    type: string
                required:
                - action
                - intentUID
                - issuedAt
                type: object
                x-kubernetes-validations:
                - message: restore goes with the action Restore
                  rule: '!has(self.restore) || self.action == ''Restore'''
                - message: volumeHandle goes with the actions Delete and Restore
                  rule: '!has(self.volumeHandle) || self.action != ''Retry'''
              origin:
                description: |-
                  origin says how the intent came to be: Provisioned (for a claim), Adopted
                  (from an existing PersistentVolume), Superseded (a copy of a request that
                  was given up in doubt) or Audit (found on the backend).
                enum:
                - Provisioned
                - Adopted
                - Superseded
                - Audit
                type: string
                x-kubernetes-validations:
                - message: origin is immutable
                  rule: self == oldSelf
              orphanPolicy:
                description: |-
                  orphanPolicy is the class's volumeledger.io/orphan-policy annotation as it
                  was when the intent was recorded.
                enum:
                - Delete
                - Hold
                type: string
                x-kubernetes-validations:
                - message: orphanPolicy is immutable
                  rule: self == oldSelf
              probablyDeleted:
                description: |-
                  probablyDeleted means that claim and PersistentVolume went, under the policy
                  Delete, while no sidecar ran. That is how another provisioner deletes a volume.
                type: boolean
              published:
                description: |-
                  published is the one-way mark that the volume has had a PersistentVolume,
                  and so may hold data.
                properties:
                  name:
                    description: name is the PersistentVolume's name.
                    maxLength: 253
                    type: string
                  shared:
                    description: |-
                      shared means that another PersistentVolume had the same handle. Some stored
                      intents have it, and no decision reads it.
                    type: boolean
                  uid:
                    description: uid tells the PersistentVolume from a restored copy
                      of it.
                    maxLength: 128
                    type: string
                required:
                - name
                - uid
                type: object
              reclaimPolicy:
                description: |-
                  reclaimPolicy is the class's until there is a PersistentVolume, and then
                  the last one seen on it.
                enum:
                - Delete
                - Retain
                - Recycle
                type: string
              recordedAt:
                description: |-
                  recordedAt is when the intent was written. An object created well after
                  that is a restored copy.
                format: date-time
                pattern: ^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,6})?(Z|[+-][01][0-9]:[0-5][0-9])$
                type: string
                x-kubernetes-validations:
                - message: recordedAt is immutable
                  rule: self == oldSelf
              releasedAt:
                description: |-
                  releasedAt is when the sidecar first saw the PersistentVolume Released. It is
                  set only while that has no lastPhaseTransitionTime.
                format: date-time
                pattern: ^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][01][0-9]:[0-5][0-9])$
                type: string
              request:
                description: |-
                  request is the rest of the CreateVolume request. It is dropped when the
                  intent is published, since the call is never repeated after that.
                properties:
                  accessModes:
                    description: accessModes are the CSI access modes, in the order
                      sent.
                    items:
                      description: AccessMode is an access mode, spelled as in the
                        CSI specification.
                      enum:
                      - SINGLE_NODE_WRITER
                      - SINGLE_NODE_READER_ONLY
                      - MULTI_NODE_READER_ONLY
                      - MULTI_NODE_SINGLE_WRITER
                      - MULTI_NODE_MULTI_WRITER
                      - SINGLE_NODE_SINGLE_WRITER
                      - SINGLE_NODE_MULTI_WRITER
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mutableParameters:
                    additionalProperties:
                      type: string
                    description: mutableParameters are those of the claim's VolumeAttributesClass.
                    type: object
                  parameters:
                    additionalProperties:
                      type: string
                    description: parameters are the parameters as sent to the driver.
                    type: object
                  requiredBytes:
                    description: requiredBytes is the least size that the volume may
                      have.
                    format: int64
                    minimum: 0
                    type: integer
                  settings:
                    description: settings is a fingerprint of the sidecar's flags
                      that shaped the request.
                    maxLength: 64
                    type: string
                  topology:
                    description: topology says where the volume must be accessible.
                    properties:
                      firstPreferred:
                        description: |-
                          firstPreferred is the index, among all requisite segments, of the most
                          preferred one. The others follow it in order, wrapping around.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      requisite:
                        description: requisite lists the segments in the order sent,
                          as runs that share their keys.
                        items:
                          description: SegmentRun is a run of topology segments that
                            have the same keys.
                          properties:
                            keys:
                              description: keys are the topology keys, in ascending
                                order.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            values:
                              description: values has one row for each segment, with
                                one value for each key.
                              items:
                                items:
                                  type: string
                                type: array
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - keys
                          - values
                          type: object
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - requisite
                    type: object
                required:
                - accessModes
                - requiredBytes
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: request is immutable
                  rule: self == oldSelf
              secretRef:
                description: |-
                  secretRef names the secret sent with CreateVolume and DeleteVolume. Its
                  contents are never stored.
                properties:
                  name:
                    description: name is the secret's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace is the secret's namespace.
                    maxLength: 253
                    type: string
                required:
                - name
                - namespace
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: secretRef is immutable
                  rule: self == oldSelf
              selectedNode:
                description: selectedNode is the node that the scheduler had chosen
                  for the claim.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: selectedNode is immutable
                  rule: self == oldSelf
              size:
                allOf:
                - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                - pattern: ^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$
                anyOf:
                - type: integer
                - type: string
                description: size is the size asked for until the volume is known,
                  and then the volume's.
                maxLength: 64
                x-kubernetes-int-or-string: true
              source:
                description: source is the snapshot or claim that the volume is filled
                  from.
                properties:
                  handle:
                    description: handle is the driver's ID of the source volume or
                      snapshot.
                    maxLength: 32768
                    type: string
                  kind:
                    description: kind is PersistentVolumeClaim for a clone and VolumeSnapshot
                      for a restore.
                    enum:
                    - PersistentVolumeClaim
                    - VolumeSnapshot
                    type: string
                  name:
                    description: name is the source's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace is the source's namespace.
                    maxLength: 253
                    type: string
                  uid:
                    description: uid tells the source from others that had its name.
                    maxLength: 128
                    type: string
                required:
                - handle
                - kind
                - name
                - namespace
                - uid
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: source is immutable
                  rule: self == oldSelf
              staticIDs:
                description: |-
                  staticIDs are the IDs in the paths of PersistentVolumes that were made by hand
                  while the handle was unknown. The volume is held if its handle is one of them.
                items:
                  maxLength: 128
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              supersededAfter:
                description: supersededAfter is the last error of a request that was
                  given up in doubt.
                maxLength: 1024
                type: string
              template:
                description: |-
                  template is what it takes to build the PersistentVolume with no claim and
                  no class.
                properties:
                  accessModes:
                    description: accessModes are the claim's access modes.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  attributesClassName:
                    description: attributesClassName is the claim's VolumeAttributesClass.
                    maxLength: 253
                    type: string
                  claimResourceVersion:
                    description: claimResourceVersion is the version of the claim
                      that the request was built from.
                    maxLength: 128
                    type: string
                  controllerExpandSecretRef:
                    description: controllerExpandSecretRef names the secret for expanding
                      the volume.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  controllerModifySecretRef:
                    description: controllerModifySecretRef names the secret for modifying
                      the volume.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  controllerPublishSecretRef:
                    description: controllerPublishSecretRef names the secret for attaching
                      the volume.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  fsType:
                    description: fsType is the file system asked for. Block volumes
                      have none.
                    type: string
                  inTreePlugin:
                    description: |-
                      inTreePlugin is set for a class of a migrated in-tree plugin. The
                      PersistentVolume is then stored in that plugin's form.
                    maxLength: 253
                    type: string
                  mountOptions:
                    description: mountOptions are the class's mount options.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeExpandSecretRef:
                    description: nodeExpandSecretRef names the secret for expanding
                      the volume on a node.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  nodePublishSecretRef:
                    description: nodePublishSecretRef names the secret for mounting
                      the volume into a pod.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  nodeStageSecretRef:
                    description: nodeStageSecretRef names the secret for staging the
                      volume on a node.
                    properties:
                      name:
                        description: name is the secret's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the secret's namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  readOnly:
                    description: readOnly makes the volume be attached read-only.
                    type: boolean
                  volumeMode:
                    description: volumeMode is Filesystem or Block.
                    enum:
                    - Filesystem
                    - Block
                    type: string
                required:
                - accessModes
                - volumeMode
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: template is immutable
                  rule: self == oldSelf
              volume:
                description: volume is what else the driver said of the volume. It
                  is written with the handle.
                properties:
                  accessibleTopology:
                    description: accessibleTopology lists the segments that can reach
                      the volume.
                    items:
                      additionalProperties:
                        type: string
                      description: 'Segment is one topology segment: a value for each
                        key.'
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  context:
                    additionalProperties:
                      type: string
                    description: context is the volume context, which becomes the
                      volume attributes.
                    type: object
                  defect:
                    description: |-
                      defect says why the volume cannot serve the claim. Such a volume is never
                      published for it.
                    enum:
                    - TooSmall
                    - SourceIgnored
                    - Malformed
                    type: string
                type: object
                x-kubernetes-validations:
                - message: volume is written once
                  rule: self == oldSelf
              volumeHandle:
                description: volumeHandle is the driver's ID of the volume. It is
                  written once.
                maxLength: 32768
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: volumeHandle is written once
                  rule: self == oldSelf
              volumeName:
                description: |-
                  volumeName is the name sent in CreateVolume, which is also that of the
                  PersistentVolume and the one to look for on the backend. It is unknown for
                  a volume found by the audit.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: volumeName is immutable
                  rule: self == oldSelf
            required:
            - clusterID
            - driver
            - origin
            - reclaimPolicy
            - recordedAt
            - size
            type: object
            x-kubernetes-validations:
            - message: volumeName, node, claim, class, selectedNode, source, secretRef,
                template, orphanPolicy and dataSharing are immutable
              rule: 'has(self.volumeName) == has(oldSelf.volumeName) && has(self.node)
                == has(oldSelf.node) && has(self.claim) == has(oldSelf.claim) && has(self.class)
                == has(oldSelf.class) && has(self.selectedNode) == has(oldSelf.selectedNode)
                && has(self.source) == has(oldSelf.source) && has(self.secretRef)
                == has(oldSelf.secretRef) && has(self.template) == has(oldSelf.template)
                && has(self.orphanPolicy) == has(oldSelf.orphanPolicy) && (has(self.dataSharing)
                ? has(oldSelf.dataSharing) || has(self.published) : !has(oldSelf.dataSharing))'
            - message: request is immutable, and is dropped only once published
              rule: 'has(self.request) ? has(oldSelf.request) : has(self.published)
                || !has(oldSelf.request)'
            - message: volumeHandle and volume are written once
              rule: '!has(oldSelf.volumeHandle) || has(self.volumeHandle) && has(self.volume)
                == has(oldSelf.volume)'
            - message: reclaimPolicy changes only with the PersistentVolume's
              rule: has(self.published) || self.reclaimPolicy == oldSelf.reclaimPolicy
            - message: current needs published
              rule: has(self.published) || !has(self.current)
            - message: published cannot be taken back
              rule: has(self.published) || !has(oldSelf.published)
            - message: discarded cannot be taken back
              rule: '!oldSelf.?discarded.orValue(false) || self.?discarded.orValue(false)
                || self.?calledOff.orValue(0) > oldSelf.?calledOff.orValue(0)'
            - message: only a volumeHandle ends doubt
              rule: has(self.volumeHandle) || !oldSelf.?inDoubt.orValue(false) ||
                self.?inDoubt.orValue(false)
            - message: only a PersistentVolume ends heldAs
              rule: '!has(oldSelf.heldAs) || has(self.heldAs) || has(self.published)'
            - message: published and discarded need a volumeHandle
              rule: has(self.volumeHandle) || !has(self.published) && !self.?discarded.orValue(false)
          status:
            default:
              phase: Pending
            description: status says where the intent stands and what happens next.
            properties:
              attempts:
                description: attempts counts the tries that failed.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              claimLostAt:
                description: claimLostAt is when the loss of the claim was confirmed.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions are Settled (Bound or Retained) and, on orphans, Held (waiting
                  for an operator).
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deleteAfter:
                description: |-
                  deleteAfter is when an orphan, or a volume with a deletion delay, is due for
                  deletion. Held volumes have none.
                format: date-time
                type: string
              firstError:
                description: firstError is the first failure, which is often the cause
                  of the rest.
                properties:
                  code:
                    description: code is the name of the gRPC status code, if the
                      driver was called.
                    maxLength: 64
                    type: string
                  message:
                    description: message is the error's text, shortened, with secret
                      values masked.
                    maxLength: 1024
                    type: string
                  operation:
                    description: |-
                      operation is what was tried: CreateVolume, DeleteVolume, ReadSecret,
                      ProtectSource or CreatePersistentVolume.
                    maxLength: 64
                    type: string
                  time:
                    description: time is when the try failed.
                    format: date-time
                    type: string
                required:
                - message
                - operation
                - time
                type: object
              lastError:
                description: lastError is the latest failure.
                properties:
                  code:
                    description: code is the name of the gRPC status code, if the
                      driver was called.
                    maxLength: 64
                    type: string
                  message:
                    description: message is the error's text, shortened, with secret
                      values masked.
                    maxLength: 1024
                    type: string
                  operation:
                    description: |-
                      operation is what was tried: CreateVolume, DeleteVolume, ReadSecret,
                      ProtectSource or CreatePersistentVolume.
                    maxLength: 64
                    type: string
                  time:
                    description: time is when the try failed.
                    format: date-time
                    type: string
                required:
                - message
                - operation
                - time
                type: object
              message:
                description: message says the same in a sentence.
                maxLength: 1024
                type: string
              outdatedAt:
                description: |-
                  outdatedAt is when the request was first seen to differ from the one that
                  its claim would get now.
                format: date-time
                type: string
              phase:
                default: Pending
                description: |-
                  phase is Pending (the volume may or may not exist), Bound (a
                  PersistentVolume names it), Orphaned (none does, and none is coming) or
                  Retained (its PersistentVolume was deleted under the policy Retain).
                enum:
                - Pending
                - Bound
                - Orphaned
                - Retained
                type: string
              phaseChangedAt:
                description: phaseChangedAt is when the present phase was first reported.
                format: date-time
                type: string
              reason:
                description: reason says in one word what is in the way, or what happens
                  next.
                maxLength: 64
                type: string
              refusedOrder:
                description: refusedOrder is the last order that was not carried out.
                properties:
                  action:
                    description: action is the order's action.
                    enum:
                    - Delete
                    - Retry
                    - Restore
                    type: string
                  issuedAt:
                    description: issuedAt is the order's issuedAt.
                    format: date-time
                    type: string
                  message:
                    description: message gives the cause and the mend.
                    maxLength: 1024
                    type: string
                required:
                - action
                - issuedAt
                - message
                type: object
              replays:
                description: replays counts the tries to learn an orphan's handle.
                properties:
                  left:
                    description: left is how many more may fail. At 0 the orphan is
                      Unresolved.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  since:
                    description: since is the loss of the claim, or the operator's
                      order, that began the run.
                    format: date-time
                    type: string
                required:
                - left
                - since
                type: object
              resolveBy:
                description: resolveBy is when replays stop if no handle has been
                  learnt.
                format: date-time
                type: string
              sourceIdle:
                description: |-
                  sourceIdle means that no call has been running for a grace period, so a
                  terminating source claim need not wait for this intent.
                type: boolean
              unrecordedDeletion:
                description: |-
                  unrecordedDeletion is the VolumeDeletion that is still to be written for a
                  volume that is gone.
                properties:
                  claim:
                    description: claim is the volume's last claim.
                    properties:
                      name:
                        description: name is the claim's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: namespace is the claim's namespace.
                        maxLength: 253
                        type: string
                      uid:
                        description: uid tells the claim from others that had its
                          name.
                        maxLength: 128
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  deletedAt:
                    description: deletedAt is when the driver confirmed the deletion.
                    format: date-time
                    type: string
                  driver:
                    description: driver is the name of the CSI driver.
                    maxLength: 253
                    minLength: 1
                    type: string
                  intentName:
                    description: intentName is the name of the volume's intent.
                    maxLength: 253
                    type: string
                  orderedBy:
                    description: orderedBy is the order's issuedBy.
                    maxLength: 253
                    type: string
                  persistentVolumeName:
                    description: persistentVolumeName is the volume's last PersistentVolume,
                      if it had one.
                    maxLength: 253
                    type: string
                  reason:
                    description: |-
                      reason is Released (its PersistentVolume was, under the policy Delete),
                      Orphaned (its claim went before it was used), Unusable (it could not serve
                      its claim) or Ordered (by an operator).
                    maxLength: 64
                    type: string
                  size:
                    allOf:
                    - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    - pattern: ^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$
                    anyOf:
                    - type: integer
                    - type: string
                    description: size is the volume's size.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    description: storageClassName is the volume's last class.
                    maxLength: 253
                    type: string
                  volumeHandle:
                    description: volumeHandle is the driver's ID of the volume.
                    maxLength: 32768
                    minLength: 1
                    type: string
                required:
                - deletedAt
                - driver
                - reason
                - size
                - volumeHandle
                type: object
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.driver
    - jsonPath: .spec.claim.namespace
    - jsonPath: .spec.claim.uid
    - jsonPath: .spec.source.uid
    - jsonPath: .spec.volumeHandle
    - jsonPath: .status.phase
    - jsonPath: .status.reason
    served: true
    storage: true
    subresources:
      status: {}
