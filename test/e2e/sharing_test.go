package e2e_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	efs   = "efs.csi.aws.com"
	gcePD = "pd.csi.storage.gke.io"
	nfs   = "nfs.csi.k8s.io"
	smb   = "smb.csi.k8s.io"

	secretName      = "csi.storage.k8s.io/provisioner-secret-name"
	secretNamespace = "csi.storage.k8s.io/provisioner-secret-namespace"
)

// parameters are those of a class. A secret that they name is in the world's namespace.
type parameters map[string]string

func (s *scenario) createClass(name string, with parameters) *storagev1.StorageClass {
	s.t.Helper()
	class := s.Class(name).Parameters(with)
	if with[secretName] != "" {
		class.Parameter(secretNamespace, s.Namespace)
	}
	return class.Create()
}

func TestOrphanBesideALiveClaimIsDeletedOnlyIfItsClassGivesItDataOfItsOwn(t *testing.T) {
	t.Parallel()
	const pvToken = "${pv.metadata.name}"
	for name, c := range map[string]struct {
		driver string
		// folder is the parameter by which the driver picks a volume's folder.
		folder      string
		noMetadata  bool
		shared, own []parameters
	}{
		"Azure Blob": {driver: "blob.csi.azure.com", folder: "containerName",
			shared: []parameters{{"containerName": "assets"}},
			own:    []parameters{{"skuName": "Premium_LRS", "protocol": "nfs"}, {"containerName": pvToken}}},
		"Azure File": {driver: "file.csi.azure.com", folder: "shareName",
			shared: []parameters{{"shareName": "team"}, {"shareName": "other", "folderName": pvToken}},
			own:    []parameters{{"skuName": "Standard_LRS", "shareNamePrefix": "team"}}},
		"EFS": {driver: efs, folder: "subPathPattern",
			shared: []parameters{
				{"ensureUniqueDirectory": "false", "subPathPattern": "/team"},
				{"ensureUniqueDirectory": "false", "subPathPattern": "${.PVC.namespace}"},
				{"ensureUniqueDirectory": "false", "subPathPattern": "${.PVC.name}"},
				{"reuseAccessPoint": "true"},
			},
			own: []parameters{
				{"provisioningMode": "efs-ap", "fileSystemId": "fs-1", "directoryPerms": "700", "basePath": "/dynamic"},
				{"ensureUniqueDirectory": "false", "subPathPattern": "${.PV.name}"},
			}},
		"SeaweedFS": {driver: "seaweedfs-csi-driver", folder: "path",
			shared: []parameters{{"path": "/team"}},
			own:    []parameters{{"parentDir": "/team"}}},
		"NFS": {driver: nfs,
			shared: []parameters{{"server": "nfs.example.com", "share": "/", "subDir": "${pvc.metadata.namespace}"}},
			own:    []parameters{{"server": "nfs.example.com", "share": "/", "subDir": pvToken}}},
		"NFS without metadata": {driver: nfs, noMetadata: true,
			shared: []parameters{{"server": "nfs.example.com", "share": "/", "subDir": pvToken}},
			own:    []parameters{{"server": "nfs.example.com", "share": "/"}}},
		"SMB": {driver: smb,
			own: []parameters{{"source": "//smb.example.com/share", "subDir": pvToken, secretName: "login"}}},
		"SMB without metadata": {driver: smb, noMetadata: true,
			shared: []parameters{{"source": "//smb.example.com/share", "subDir": pvToken, secretName: "login"}},
			own:    []parameters{{"source": "//smb.example.com/share", secretName: "login"}}},
		"EBS": {driver: "ebs.csi.aws.com",
			own: []parameters{{"type": "gp3", "encrypted": "true", "kmsKeyId": "alias/disks", "tagSpecification_1": "claim={{ .PVCName }}"}}},
		"GCE PD": {driver: gcePD,
			own: []parameters{{"type": "pd-balanced", "replication-type": "regional-pd", "labels": "team=shop"}}},
		"Azure Disk": {driver: "disk.csi.azure.com", folder: "diskName",
			shared: []parameters{{"diskName": "${pvc.metadata.name}"}},
			own:    []parameters{{"skuName": "Premium_LRS", "cachingMode": "ReadOnly", "tags": "claim=${pvc.metadata.name}"}}},
		"Ceph RBD": {driver: "rook-ceph.rbd.csi.ceph.com",
			own: []parameters{{"clusterID": "rook-ceph", "pool": "replicapool", "imageFeatures": "layering", secretName: "login"}}},
		"CephFS": {driver: "cephfs.csi.ceph.com",
			own: []parameters{{"clusterID": "ceph", "fsName": "shared", "volumeNamePrefix": "team-", secretName: "login"}}},
		"Longhorn": {driver: "driver.longhorn.io",
			own: []parameters{{"numberOfReplicas": "3", "staleReplicaTimeout": "30", "dataLocality": "disabled", "fromBackup": ""}}},
		"an unknown driver": {folder: "bucket",
			shared: []parameters{{"bucket": "team"}, {"type": "ssd", secretName: "login"}},
			own:    []parameters{{"type": "ssd", "iops": "3000", "encrypted": "true", "csi.storage.k8s.io/fstype": "xfs"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startScenarioWith(t, sampledriver.Config{Name: c.driver}, fmt.Sprintf("%s=%t", metadataFlag, !c.noMetadata))
			s.Driver.SetModes(sampledriver.Modes{SharedFolders: true, FolderParameter: c.folder})
			s.CreateSecret("login", backendLogin)

			// No deletion takes effect until each orphan has a successor with data.
			deletions := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
			var lost []*corev1.PersistentVolumeClaim
			var orphans, live []string
			for i, with := range append(c.shared, c.own...) {
				name := fmt.Sprint("data-", i)
				b := s.Claim(name, s.createClass(name, with))
				claim, orphan := s.orphanVolume(b)
				_, _, volume := s.bindAndWrite(b)
				lost, orphans, live = append(lost, claim), append(orphans, orphan), append(live, volume)
			}
			deletions.Release()

			for _, orphan := range orphans[len(c.shared):] {
				s.waitDeleted(orphan)
			}
			for _, claim := range lost[:len(c.shared)] {
				if held := s.WaitHeld(claim, ledgerv1.ReasonSharedData, live...); held.Spec.DataSharingCause == "" {
					t.Errorf("the intent of %s does not say what may be shared", claim.Name)
				}
			}
			// A held orphan has no time of deletion, so there is nothing more to wait for.
			s.Driver.WantFilled(live...)
			s.Driver.WaitVolumes(len(live) + len(c.shared))
		})
	}
}

func TestOrphanInAFolderNamedAfterItsClaimIsHeldBeforeThereIsASuccessor(t *testing.T) {
	s := startScenario(t, metadataFlag)
	s.Driver.SetModes(sampledriver.Modes{SharedFolders: true, FolderParameter: "path"})
	outage := s.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal})
	data := s.Claim("data", s.createClass("standard", parameters{"path": "${.PVC.name}"}))
	first, _ := s.orphanVolume(data)
	s.WaitIntentWhere(first, "is held, or could not be deleted", func(intent *harness.Intent) bool {
		return intent.Status.Reason.Held() || intent.Status.Reason == ledgerv1.ReasonDeleteFailed
	})

	_, _, volume := s.bindAndWrite(data)
	outage.Release()
	s.Driver.WantKept(volume)
	s.WaitHeld(first, ledgerv1.ReasonSharedData, volume)
	if calls := s.Driver.Calls(sampledriver.DeleteVolume, ""); len(calls) > 0 {
		t.Errorf("there were %d DeleteVolume calls, want none", len(calls))
	}
}

func TestAdminCanAllowDeletionForAClassOfAnUnknownDriver(t *testing.T) {
	s := startScenario(t)
	class := s.Class("standard").Parameter("pool", "fast").Annotate(ledgerv1.OrphanPolicyAnnotation, "Delete").Create()
	_, volume := s.orphanVolume(s.Claim("data", class))
	s.waitRecord(volume, ledgerv1.DeletionOrphaned)
}
