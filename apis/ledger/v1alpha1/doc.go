// Package v1alpha1 defines the API of Volume Ledger. A VolumeProvisioningIntent
// records one CreateVolume request and the volume that it created. A
// VolumeDeletion replaces it when the volume is deleted. A DeletionPause stops
// deletions.
//
// Every later release must be able to read stored intents, so fields are only
// ever added. Facts that cannot be recovered from the cluster are in the spec,
// because backup tools drop the status.
//
// +k8s:deepcopy-gen=package
// +groupName=volumeledger.io
// +groupGoName=Ledger
package v1alpha1
