package standing

import (
	"bytes"
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

// ClaimPatience is how long a claim may wait for its volume before it needs a person.
const ClaimPatience = 5 * time.Minute

// ClaimSummary is what a snapshot needs of a claim.
type ClaimSummary struct {
	Claim
	Key types.NamespacedName
	// Request is nil unless Kubernetes has handed the claim to a provisioner, and it has no volume yet.
	Request *ClaimRequest
}

// ClaimRequest is a claim's request for a volume.
type ClaimRequest struct {
	Driver  string
	Since   time.Time
	Cloning bool
}

// SummarizeClaim reduces a claim, which must still have its managed fields.
func SummarizeClaim(claim *corev1.PersistentVolumeClaim) *ClaimSummary {
	named := &ClaimSummary{
		Key:   types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name},
		Claim: Claim{UID: claim.UID, VolumeName: claim.Spec.VolumeName, Bound: metav1.HasAnnotation(claim.ObjectMeta, volumehelpers.AnnBindCompleted)},
	}
	source := ptr.Deref(claim.Spec.DataSourceRef, corev1.TypedObjectReference{}).Kind
	populated := source != "" && source != string(v1alpha1.SourceKindClaim) && source != string(v1alpha1.SourceKindSnapshot)
	driver := cmp.Or(claim.Annotations[volumehelpers.AnnMigratedTo], claim.Annotations[volumehelpers.AnnStorageProvisioner])
	if driver != "" && claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil && !populated {
		named.Request = &ClaimRequest{Driver: driver, Since: handedOverAt(claim), Cloning: source != ""}
	}
	return named
}

// handedOverAt is when the controller manager named the provisioner. A claim that waited
// for its first pod may be much older.
func handedOverAt(claim *corev1.PersistentVolumeClaim) time.Time {
	for _, entry := range claim.ManagedFields {
		if entry.Time != nil && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+volumehelpers.AnnStorageProvisioner+`"`)) {
			return entry.Time.Time
		}
	}
	return claim.CreationTimestamp.Time
}

// WaitingClaims are those that a CSI driver owes a volume. Many have no intent: their sidecar
// is down, or their request is refused, or has sent them back to the scheduler.
// A copy that is under way may be slow, and is left out.
func (s Snapshot) WaitingClaims() (waiting []*ClaimSummary) {
	drivers, recorded := sets.New[string](), sets.New[types.UID]()
	for _, class := range s.Classes {
		drivers.Insert(classpolicy.DriverOf(class))
	}
	for _, intent := range s.Intents {
		if drivers.Insert(intent.Spec.Driver); StageOf(intent).Open() && intent.Spec.Claim != nil {
			recorded.Insert(intent.Spec.Claim.UID)
		}
	}
	for _, claim := range s.Claims {
		// Anyone can write the annotation, so it must name a driver that the cluster has.
		if request := claim.Request; request != nil && drivers.Has(request.Driver) && (!request.Cloning || !recorded.Has(claim.UID)) {
			waiting = append(waiting, claim)
		}
	}
	return waiting
}
