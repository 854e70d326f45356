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
          VolumeProvisioningIntent records a CreateVolume request before it is sent, and then tracks
          the volume until it is deleted. Deleting an intent removes only the record, including any
          hold or deletion delay stored in it. Schema revision 3.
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
            description: |-
              spec contains the request, and every fact that could not be recovered from the cluster
              later.
            properties:
              calledOff:
                description: calledOff counts how often the sidecar has cleared discarded.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              claim:
                description: |-
                  claim is the claim that requested the volume. If the volume has been bound to another
                  claim since, current names that one.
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
                    description: uid distinguishes the claim from other claims with
                      the same name.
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
                    description: |-
                      uid distinguishes the class from other classes with the same name. It is empty in an
                      adopted intent.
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
                  clusterID is the UID of the kube-system namespace in the cluster that recorded the
                  intent. In any other cluster, an orphan is deleted only on an operator's order.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: clusterID is immutable
                  rule: self == oldSelf
              current:
                description: |-
                  current has the values last seen on the volume's PersistentVolume. It is absent while
                  they match those recorded with the request.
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
                        description: uid distinguishes the claim from other claims
                          with the same name.
                        maxLength: 128
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-map-type: atomic
                  secretRef:
                    description: |-
                      secretRef names the secret for DeleteVolume. An empty name means that there is no
                      secret. If the field is absent, the class's secret is used.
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
                    description: template has the access modes, the mount options
                      and the other secrets.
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
                        description: fsType is the requested file system. It is empty
                          for a block volume.
                        type: string
                      inTreePlugin:
                        description: |-
                          inTreePlugin is set if the class names a migrated in-tree plugin. The PersistentVolume
                          is then created with that plugin's volume source.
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
                        description: readOnly means that the volume is attached read-only.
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
                    description: volume has the volume attributes and the topology.
                    properties:
                      accessibleTopology:
                        description: accessibleTopology lists the segments from which
                          the volume is accessible.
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
                          defect says why the volume cannot serve the claim. Such a volume never gets a
                          PersistentVolume for that claim.
                        enum:
                        - TooSmall
                        - SourceIgnored
                        - Malformed
                        type: string
                    type: object
                type: object
              dataSharing:
                description: |-
                  dataSharing is Never if the class and the claim are known to give the volume its own
                  data, which no other volume shares. With any other value, or none, the volume is not
                  deleted automatically as an orphan, or after a delay, pause or hold. For an adopted
                  volume it is taken from the class when deletionDelay is set.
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
                description: dataSharingCause explains why dataSharing is not Never.
                maxLength: 1024
                type: string
              deletionDelay:
                description: |-
                  deletionDelay records the class's volumeledger.io/deletion-delay annotation. It still
                  applies after the annotation or the class is removed.
                properties:
                  invalid:
                    description: |-
                      invalid means that the annotation was not a valid duration when last seen. The volume is
                      kept until that is fixed.
                    type: boolean
                  seconds:
                    description: seconds is the longest delay that the class has had.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              discarded:
                description: |-
                  discarded means that DeleteVolume may have been sent. The sidecar sets it before the
                  call, and clears it only if the same process then sends no call.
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
                  heldAs is the most serious reason that the sidecar has found to hold the volume. It
                  stays set after the cause is gone.
                maxLength: 64
                type: string
              hold:
                description: |-
                  hold is set by an operator. While it is true the volume is not deleted, even if its
                  PersistentVolume is Released.
                type: boolean
              inDoubt:
                description: |-
                  inDoubt means that a CreateVolume call may have created a volume without returning it.
                  It can be cleared only once volumeHandle is known.
                type: boolean
              node:
                description: |-
                  node is the only node whose sidecar may call the driver for this intent. It is set only
                  with --node-deployment.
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
                      action is Delete (delete the volume from the backend), Retry (repeat the pending call,
                      with a new resolve timeout) or Restore (create a PersistentVolume for the volume, or
                      reserve its Released one, for a claim).
                    enum:
                    - Delete
                    - Retry
                    - Restore
                    type: string
                  claimUID:
                    description: |-
                      claimUID is the UID in the claimRef of the Released PersistentVolume that the operator
                      saw. The order is refused if the UID differs, so it cannot affect a volume that has been
                      used again since.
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
                    description: restore adds to or overrides the values from which
                      the PersistentVolume is built.
                    properties:
                      accessModes:
                        description: accessModes replace those in the template. If
                          neither has any, ReadWriteOnce is used.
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
                          claim reserves the PersistentVolume for a claim, which need not exist yet. The default
                          is the volume's last claim. If it had none, the default is a claim with the intent's
                          name in the namespace "default".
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
                            description: uid distinguishes the claim from other claims
                              with the same name.
                            maxLength: 128
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                        x-kubernetes-map-type: atomic
                      fsType:
                        description: fsType replaces the one in the template.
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
                          volumeMode replaces the one in the template. It is required if the template has none,
                          because mounting a raw block volume as a file system would format it.
                        enum:
                        - Filesystem
                        - Block
                        type: string
                    type: object
                  secretRef:
                    description: secretRef names the secret for DeleteVolume, and
                      overrides any other.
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
                      volumeHandle is the volume's ID as the operator found it on the backend. It is for an
                      intent whose handle is unknown.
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
                  origin says why the intent was created: Provisioned (for a claim), Adopted (for an
                  existing PersistentVolume), Superseded (a copy of a request that was replaced while its
                  outcome was unknown) or Audit (for a volume found on the backend).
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
                  probablyDeleted means that the claim and the PersistentVolume, whose reclaim policy was
                  Delete, both disappeared while no sidecar was running. Another provisioner has probably
                  deleted the volume.
                type: boolean
              published:
                description: |-
                  published records that the volume has had a PersistentVolume, and so may contain data.
                  It cannot be removed.
                properties:
                  name:
                    description: name is the PersistentVolume's name.
                    maxLength: 253
                    type: string
                  shared:
                    description: |-
                      shared means that another PersistentVolume had the same handle. Earlier releases stored
                      it, and it has no effect.
                    type: boolean
                  uid:
                    description: uid distinguishes the PersistentVolume from a restored
                      copy of it.
                    maxLength: 128
                    type: string
                required:
                - name
                - uid
                type: object
              reclaimPolicy:
                description: |-
                  reclaimPolicy is the class's reclaim policy until there is a PersistentVolume, and then
                  the policy last seen on the PersistentVolume.
                enum:
                - Delete
                - Retain
                - Recycle
                type: string
              recordedAt:
                description: |-
                  recordedAt is when the intent was first written. An object that was created much later
                  than this was restored from a backup.
                format: date-time
                pattern: ^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,6})?(Z|[+-][01][0-9]:[0-5][0-9])$
                type: string
                x-kubernetes-validations:
                - message: recordedAt is immutable
                  rule: self == oldSelf
              releasedAt:
                description: |-
                  releasedAt is when the sidecar first saw that the PersistentVolume was Released. It is
                  set only if the PersistentVolume has no lastPhaseTransitionTime.
                format: date-time
                pattern: ^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][01][0-9]:[0-5][0-9])$
                type: string
              request:
                description: |-
                  request is the rest of the CreateVolume request. It is removed once the volume has a
                  PersistentVolume, because the call is never repeated after that.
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
                    description: mutableParameters are the parameters of the claim's
                      VolumeAttributesClass.
                    type: object
                  parameters:
                    additionalProperties:
                      type: string
                    description: parameters are the parameters as sent to the driver.
                    type: object
                  requiredBytes:
                    description: requiredBytes is the minimum size of the volume.
                    format: int64
                    minimum: 0
                    type: integer
                  settings:
                    description: settings is a hash of the sidecar flags that affect
                      the request.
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
                        description: |-
                          requisite lists the segments in the order sent. Consecutive segments with the same keys
                          are grouped.
                        items:
                          description: SegmentRun is a group of consecutive topology
                            segments that have the same keys.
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
                description: |-
                  size is the requested size until the driver returns the volume, and then the volume's
                  size.
                maxLength: 64
                x-kubernetes-int-or-string: true
              source:
                description: source is the snapshot or claim that the volume is populated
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
                    description: uid distinguishes the source from other objects with
                      the same name.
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
                  staticIDs are the IDs found in the paths of static PersistentVolumes that were created
                  while volumeHandle was unknown. The volume is held if its handle turns out to be one of
                  them.
                items:
                  maxLength: 128
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              supersededAfter:
                description: |-
                  supersededAfter is the last error of a request that was replaced while its outcome was
                  unknown.
                maxLength: 1024
                type: string
              template:
                description: |-
                  template has what is needed to build the PersistentVolume even if the claim and the
                  class are gone.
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
                    description: fsType is the requested file system. It is empty
                      for a block volume.
                    type: string
                  inTreePlugin:
                    description: |-
                      inTreePlugin is set if the class names a migrated in-tree plugin. The PersistentVolume
                      is then created with that plugin's volume source.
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
                    description: readOnly means that the volume is attached read-only.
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
                description: |-
                  volume is the rest of the driver's CreateVolume response. It is written together with
                  volumeHandle.
                properties:
                  accessibleTopology:
                    description: accessibleTopology lists the segments from which
                      the volume is accessible.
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
                      defect says why the volume cannot serve the claim. Such a volume never gets a
                      PersistentVolume for that claim.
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
                  volumeName is the name sent in CreateVolume. It is also the PersistentVolume's name, and
                  the name to search for on the backend. It is empty for a volume found by the audit.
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
            description: status reports the state of the volume and what happens next.
            properties:
              attempts:
                description: attempts counts the failed attempts.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              claimLostAt:
                description: claimLostAt is when the sidecar confirmed that the claim
                  was gone.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions are Settled (the phase is Bound or Retained) and, on orphans, Held (an
                  operator must decide what happens to the volume).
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
                  deleteAfter is when an orphan, or a volume with a deletion delay, is due for deletion.
                  It is not set for a held volume.
                format: date-time
                type: string
              firstError:
                description: firstError is the first failure, which often causes the
                  later ones.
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
                      operation is the step that failed: CreateVolume, DeleteVolume, ReadSecret, ProtectSource
                      or CreatePersistentVolume.
                    maxLength: 64
                    type: string
                  time:
                    description: time is when the attempt failed.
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
                      operation is the step that failed: CreateVolume, DeleteVolume, ReadSecret, ProtectSource
                      or CreatePersistentVolume.
                    maxLength: 64
                    type: string
                  time:
                    description: time is when the attempt failed.
                    format: date-time
                    type: string
                required:
                - message
                - operation
                - time
                type: object
              message:
                description: message explains the reason in a sentence.
                maxLength: 1024
                type: string
              outdatedAt:
                description: |-
                  outdatedAt is when the sidecar first saw that the claim would now get a different
                  request from the recorded one.
                format: date-time
                type: string
              phase:
                default: Pending
                description: |-
                  phase is Pending (the volume may or may not exist), Bound (the volume has a
                  PersistentVolume), Orphaned (it has none, and is not going to get one) or Retained (its
                  PersistentVolume was deleted with the reclaim policy Retain).
                enum:
                - Pending
                - Bound
                - Orphaned
                - Retained
                type: string
              phaseChangedAt:
                description: phaseChangedAt is when the current phase was first reported.
                format: date-time
                type: string
              reason:
                description: reason says in one word what is blocking the intent,
                  or what happens next.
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
                    description: issuedAt is when the order was given.
                    format: date-time
                    type: string
                  message:
                    description: message gives the cause, and says how to fix it.
                    maxLength: 1024
                    type: string
                required:
                - action
                - issuedAt
                - message
                type: object
              replays:
                description: replays counts the CreateVolume calls that are repeated
                  to find an orphan's handle.
                properties:
                  left:
                    description: left is how many more calls may fail. At 0 the orphan
                      is held as Unresolved.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  since:
                    description: |-
                      since is when the series began: when the claim was deleted, or an operator ordered a
                      retry.
                    format: date-time
                    type: string
                required:
                - left
                - since
                type: object
              resolveBy:
                description: |-
                  resolveBy is when the sidecar stops repeating CreateVolume if the handle is still
                  unknown.
                format: date-time
                type: string
              sourceIdle:
                description: |-
                  sourceIdle means that the driver has reported no clone in progress for one grace period.
                  If the source claim is being deleted, it no longer waits for this intent.
                type: boolean
              unrecordedDeletion:
                description: |-
                  unrecordedDeletion is set if the volume has been deleted but its VolumeDeletion has not
                  been created yet.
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
                        description: uid distinguishes the claim from other claims
                          with the same name.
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
                    description: orderedBy is the user who ordered the deletion, copied
                      from the order's issuedBy.
                    maxLength: 253
                    type: string
                  persistentVolumeName:
                    description: persistentVolumeName is the volume's last PersistentVolume,
                      if it had one.
                    maxLength: 253
                    type: string
                  reason:
                    description: |-
                      reason is Released (the PersistentVolume was Released with the reclaim policy Delete),
                      Orphaned (the claim was deleted before the volume was used), Unusable (the volume could
                      not serve its claim) or Ordered (an operator ordered the deletion).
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
