---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: volumedeletions.volumeledger.io
spec:
  group: volumeledger.io
  names:
    kind: VolumeDeletion
    listKind: VolumeDeletionList
    plural: volumedeletions
    singular: volumedeletion
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .spec.claim.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.claim.name
      name: Claim
      type: string
    - jsonPath: .spec.size
      name: Size
      type: string
    - jsonPath: .spec.volumeHandle
      name: Handle
      type: string
    - jsonPath: .spec.deletedAt
      name: Age
      type: date
    - jsonPath: .spec.storageClassName
      name: Class
      priority: 1
      type: string
    - jsonPath: .spec.driver
      name: Driver
      priority: 1
      type: string
    - jsonPath: .spec.orderedBy
      name: Ordered By
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          VolumeDeletion records that a driver deleted a volume. Its name is the UID of the volume's
          intent. Records are kept for 30 days, up to 10,000 for each driver. Schema revision 3.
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
            description: spec says which volume was deleted, when and why.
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
                    description: uid distinguishes the claim from other claims with
                      the same name.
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
            x-kubernetes-validations:
            - message: a deletion's record is immutable
              rule: self == oldSelf
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.driver
    - jsonPath: .spec.claim.namespace
    - jsonPath: .spec.volumeHandle
    served: true
    storage: true
    subresources: {}
