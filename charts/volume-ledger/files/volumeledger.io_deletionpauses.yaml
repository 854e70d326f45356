---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deletionpauses.volumeledger.io
spec:
  group: volumeledger.io
  names:
    kind: DeletionPause
    listKind: DeletionPauseList
    plural: deletionpauses
    singular: deletionpause
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pausedBy
      name: Paused By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DeletionPause stops volumes from being deleted for as long as it exists. Its name is "all",
          or the name of one CSI driver in lower case. Provisioning continues. Schema revision 3.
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
            description: spec says who paused the deletions.
            properties:
              pausedBy:
                description: pausedBy is the user who paused deletions, as stated
                  by the client that wrote it.
                maxLength: 253
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
