package doctor

import (
	"fmt"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/election"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

// sidecarFlags returns the sidecar's flags from its Lease, or else the defaults.
func sidecarFlags(d *volumes.Driver) (_ classpolicy.Flags, known bool) {
	if len(d.Leases) > 0 {
		if holder, known := election.HolderOf(d.Leases[0].Lease); known {
			return holder.Flags, true
		}
	}
	return classpolicy.Flags{OrphanPolicy: ledgerv1.OrphanPolicyDelete, VolumeNamePrefix: "pvc", VolumeNameUUIDLength: -1}, false
}

func (f *findings) checkClass(d *volumes.Driver, class *storagev1.StorageClass, invocation cli.Invocation) {
	const annotation = ledgerv1.OrphanPolicyAnnotation
	flags, known := sidecarFlags(d)
	terms, result := classpolicy.Of(d.Name, class, nil, flags), severityOK
	var causes []string
	if terms.Shares() {
		result, causes = severityWarning, append(causes, "as SharedData, because "+terms.Cause)
		flags.ExtraCreateMetadata = true
		if !known && !classpolicy.Of(d.Name, class, nil, flags).Shares() {
			causes[0] += ", unless the sidecar has --extra-create-metadata, which is unknown because no Lease records its flags"
		}
	}
	if value := class.Annotations[annotation]; terms.Orphan == ledgerv1.OrphanPolicyHold {
		causes = append(causes, fmt.Sprintf("as PolicyHold, because its annotation %s is %q", annotation, value))
		if value != string(terms.Orphan) {
			result, causes[len(causes)-1] = severityWarning, causes[len(causes)-1]+", which counts as Hold"
		}
	}
	if terms.Retains() {
		causes = append(causes, "as RetainPolicy, because its reclaim policy is "+string(terms.Reclaim))
	}
	var end string
	if len(causes) > 0 {
		end = "; if each volume has data of its own and orphans may be deleted, run: " + invocation.AllowOrphanDeletion(class.Name)
	}
	if flags.OrphanPolicy != ledgerv1.OrphanPolicyDelete {
		causes = append(causes, "as PolicyHold, because the sidecar has --orphan-policy=Hold")
	}
	switch {
	case len(causes) > 0:
		f.add(topicClass, class.Name, result, "orphans are held %s%s", strings.Join(causes, ", and "), end)
	case terms.Cause != "":
		f.add(topicClass, class.Name, result, "orphans are deleted, because its annotation %s allows that, although %s", annotation, terms.Cause)
	case known:
		f.add(topicClass, class.Name, result, "orphans are deleted, because each volume has data of its own")
	default:
		f.add(topicClass, class.Name, result, "orphans are deleted, because each volume has data of its own, unless the sidecar has --orphan-policy=Hold")
	}
}

func (f *findings) checkDelay(d *volumes.Driver, class *storagev1.StorageClass, invocation cli.Invocation) {
	flags, _ := sidecarFlags(d)
	support := d.PauseSupport(time.Now())
	switch terms := classpolicy.Of(d.Name, class, nil, flags); {
	case terms.Delay == ledgerv1.Delay{}:
	case support.Lacking():
		f.add(topicDelay, class.Name, severityFailed, "its deletion delay is not obeyed: %s", support.Why)
	case terms.Delay.Invalid:
		f.addInvalidDelay(class.Name, class.Annotations)
	case terms.Shares():
		f.add(topicDelay, class.Name, severityWarning, "Released volumes are held as SharedData, and not deleted after %s, because %s; if each has data of its own, run: %s",
			output.Delay(terms.Delay), terms.Cause, invocation.AllowOrphanDeletion(class.Name))
	default:
		f.add(topicDelay, class.Name, severityOK, "Released volumes can be restored for %s", output.Delay(terms.Delay))
	}
}

func (f *findings) addInvalidDelay(subject string, annotations map[string]string) {
	f.add(topicDelay, subject, severityWarning, "%s is %.64q, which is not a duration such as 90m, 24h or 7d; nothing is deleted until that is corrected",
		ledgerv1.DeletionDelayAnnotation, annotations[ledgerv1.DeletionDelayAnnotation])
}

// checkControls reports pauses, and deletion delays that are invalid or in the wrong place.
func (f *findings) checkControls(cluster *volumes.Cluster, only string, invocation cli.Invocation) {
	for _, err := range cluster.Forbidden {
		f.add(topicRBAC, "you", severityFailed, "not checked: %v", err)
	}
	for _, pause := range cluster.PausesOf(only) {
		f.add(topicPause, pause.Name, severityWarning, "deletions have been paused for %s; see `%s resume --dry-run`", output.Age(pause.CreationTimestamp.Time, cluster.Now), invocation)
	}
	for _, named := range cluster.Claims {
		claim := cluster.ClaimsByName[named.Key]
		if metav1.HasAnnotation(claim.ObjectMeta, ledgerv1.DeletionDelayAnnotation) && (only == "" || cluster.DriverOfClaim(claim) == only) {
			f.add(topicDelay, named.Key.String(), severityWarning, "%s does nothing on a claim; put it on the class or the PersistentVolume", ledgerv1.DeletionDelayAnnotation)
		}
	}
	for _, v := range cluster.OfDriver(only) {
		if v.PV != nil && classpolicy.DelayOf(v.PV.Annotations).Invalid {
			f.addInvalidDelay("pv/"+v.PV.Name, v.PV.Annotations)
		}
	}
}
