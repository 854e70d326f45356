package classpolicy_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

var defaultFlags = classpolicy.Flags{ExtraCreateMetadata: true, VolumeNamePrefix: "pvc", VolumeNameUUIDLength: -1}

// pairs reads "a=1 b=2".
func pairs(text string) map[string]string {
	all := map[string]string{}
	for _, pair := range strings.Fields(text) {
		key, value, _ := strings.Cut(pair, "=")
		all[key] = value
	}
	return all
}

func class(parameters string) *storagev1.StorageClass {
	return &storagev1.StorageClass{Parameters: pairs(parameters)}
}

// wantCause expects no sharing if the cause is empty.
func wantCause(t *testing.T, what string, terms classpolicy.Terms, cause string) {
	t.Helper()
	if terms.Shares() != (cause != "") || !strings.Contains(terms.Cause, cause) || !terms.Shares() && terms.Sharing != v1alpha1.DataSharingNever {
		t.Errorf("%s: got %s (%s), want the cause %q", what, terms.Sharing, terms.Cause, cause)
	}
}

func TestParameters(t *testing.T) {
	const secret = "csi.storage.k8s.io/provisioner-secret-name=s "
	for _, c := range []struct{ driver, parameters, cause string }{
		{"ebs.csi.aws.com", "type=gp3 kmsKeyId=k tagSpecification_1=claim={{.PVCName}} subDir=a", ""},
		{"pd.csi.storage.gke.io", "type=pd-ssd replication-type=regional-pd", ""},
		{"rook-ceph.rbd.csi.ceph.com", secret + "pool=p clusterID=c", ""},
		{"notrbd.csi.ceph.com", "pool=p", "pool"},
		{"cephfs.csi.ceph.com", "backingSnapshot=true", "backingSnapshot"},
		{"nfs.manila.csi.openstack.org", secret + "type=default", ""},
		{"driver.longhorn.io", "numberOfReplicas=3 staleReplicaTimeout=30", ""},
		{"blob.csi.azure.com", "containerName=assets", "containerName"},
		{"blob.csi.azure.com", "containerNamePrefix=assets", ""},
		{"file.csi.azure.com", "SHARENAME=team folderName=${pv.metadata.name}", "SHARENAME"},
		{"file.csi.azure.com", "shareName=a-${pv.metadata.name} diskName=d", ""},
		{"disk.csi.azure.com", "skuName=Premium_LRS tags=claim=${pvc.metadata.name}", ""},
		{"disk.csi.azure.com", "diskName=db", "diskName"},
		{"disk.csi.azure.com", "diskName=" + strings.Repeat("x", 40) + "${pv.metadata.name}-more", ""},
		{"disk.csi.azure.com", "diskName=" + strings.Repeat("x", 41) + "${pv.metadata.name}", "diskName"},
		{"disk.csi.azure.com", "diskName=${pvc.metadata.name}-${pv.metadata.name}", "diskName"},
		{"efs.csi.aws.com", "basePath=/a reuseAccessPoint=false", ""},
		{"efs.csi.aws.com", "reuseAccessPoint=1", "reuseAccessPoint"},
		{"efs.csi.aws.com", "subPathPattern=${.PVC.name}", ""},
		{"efs.csi.aws.com", "subPathPattern=${.PVC.name} ensureUniqueDirectory=F", "subPathPattern"},
		{"efs.csi.aws.com", "subPathPattern=${.PV.name} ensureUniqueDirectory=false", ""},
		{"nfs.csi.k8s.io", "server=s share=/", ""},
		{"nfs.csi.k8s.io", "subDir=a/${pv.metadata.name}", ""},
		{"nfs.csi.k8s.io", "subDir=${pv.metadata.name}/..", "subDir"},
		{"nfs.csi.k8s.io", "subdir=team onDelete=archive", "subdir"},
		{"nfs.csi.k8s.io", "subDir=team onDelete=retain ondelete=delete", "subDir"},
		{"smb.csi.k8s.io", secret + "source=//s subDir=team onDelete=retain", ""},
		{"seaweedfs-csi-driver", "path=/team", "path"},
		{"seaweedfs-csi-driver", "path= parentDir=/team", ""},
		{"nasplugin.csi.alibabacloud.com", "volumeAs=subpath path=/team", ""},
		{"nasplugin.csi.alibabacloud.com", "volumeAs=sharepath", "volumeAs"},
		{"diskplugin.csi.alibabacloud.com", "volume.alibabacloud.com/disk-id=d-1", "disk-id"},
		{"linstor.csi.linbit.com", "linstor.csi.linbit.com/UsePVCName=true", "UsePVCName"},
		{"linstor.csi.linbit.com", "usePvcName=false", ""},
		{"pxd.portworx.com", "repl=3 proxy_endpoint=nfs://a", "proxy_endpoint"},
		{"org.democratic-csi.nfs", "", "configuration"},
		{"example.com", "type=ssd IOPS=1 fstype=xfs csi.storage.k8s.io/fstype=xfs csi.storage.k8s.io/node-stage-secret-name=s", ""},
		{"example.com", "bucket=b", "bucket"},
		{"example.com", "example.com/type=b", "example.com/type"},
		{"example.com", secret, "provisioner-secret"},
		{"example.com", "csi.storage.k8s.io/secret-name=s", "secret-name"},
	} {
		wantCause(t, c.driver+" "+c.parameters, classpolicy.Of(c.driver, class(c.parameters), nil, defaultFlags), c.cause)
	}
}

func TestFlags(t *testing.T) {
	for _, c := range []struct {
		driver, parameters string
		flags              classpolicy.Flags
		cause              string
	}{
		{"nfs.csi.k8s.io", "subDir=${pv.metadata.name}", classpolicy.Flags{VolumeNameUUIDLength: -1}, "subDir"},
		{"ebs.csi.aws.com", "", classpolicy.Flags{VolumeNameUUIDLength: 16}, ""},
		{"ebs.csi.aws.com", "", classpolicy.Flags{VolumeNameUUIDLength: 4}, "--volume-name-uuid-length"},
		{"linodebs.csi.linode.com", "", defaultFlags, ""},
		{"linodebs.csi.linode.com", "", classpolicy.Flags{VolumeNamePrefix: "production-cluster", VolumeNameUUIDLength: -1}, "--volume-name-prefix"},
	} {
		wantCause(t, c.driver+" "+c.parameters, classpolicy.Of(c.driver, class(c.parameters), nil, c.flags), c.cause)
	}
}

func TestTheOrphanPolicyAnnotationCoversTheClassButNotItsClaims(t *testing.T) {
	annotated := class("bucket=b")
	annotated.Annotations, annotated.ReclaimPolicy = pairs(v1alpha1.OrphanPolicyAnnotation+"=Delete"), new(corev1.PersistentVolumeReclaimRetain)
	if terms := classpolicy.Of("example.com", annotated, pairs("team=a"), defaultFlags); terms.Shares() || terms.Retains() || terms.Cause == "" {
		t.Errorf("got %+v, want orphans deleted and the cause kept", terms)
	}
	for _, driver := range []string{"csi.trident.netapp.io", "example.com"} {
		wantCause(t, driver, classpolicy.Of(driver, annotated, pairs("trident.netapp.io/importOriginalName=db"), defaultFlags), "importOriginalName")
	}
	annotated.Annotations[v1alpha1.OrphanPolicyAnnotation] = "delete"
	if terms := classpolicy.Of("example.com", annotated, nil, defaultFlags); terms.Orphan != v1alpha1.OrphanPolicyHold || !terms.Shares() || !terms.Retains() {
		t.Errorf("a mistyped annotation gives %+v", terms)
	}
}
