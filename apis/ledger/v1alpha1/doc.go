// Package v1alpha1 defines the VolumeProvisioningIntent: the durable record of
// one CreateVolume request and of the volume that it made. A VolumeDeletion
// takes its place when that volume is deleted.
//
// Stored intents must open in every later release, so fields are only ever
// added here. The spec holds each fact that cannot be observed again, because
// backup tools drop the status.
//
// +k8s:deepcopy-gen=package
// +groupName=volumeledger.io
// +groupGoName=Ledger
package v1alpha1
