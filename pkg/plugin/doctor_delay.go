package plugin

import (
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

// checkControls shows what keeps volumes from being deleted, and what is meant to and does not.
func (f *findings) checkControls(found *survey, only, invocation string) {
	for _, err := range found.forbidden {
		f.add(topicRBAC, "you", severityFailed, "not checked: %v", err)
	}
	for _, pause := range found.pausesOf(only) {
		f.add(topicPause, pause.Name, severityWarning, "deletions have been paused for %s; see `%s resume --dry-run`", age(pause.CreationTimestamp.Time, found.Now), invocation)
	}
	for _, named := range found.Claims {
		claim := found.claims[named.Key]
		if metav1.HasAnnotation(claim.ObjectMeta, ledgerv1.DeletionDelayAnnotation) && (only == "" || found.driverOfClaim(claim) == only) {
			f.add(topicDelay, named.Key.String(), severityWarning, "%s does nothing on a claim; put it on the class or the PersistentVolume", ledgerv1.DeletionDelayAnnotation)
		}
	}
	for _, r := range found.volumes(only) {
		if r.pv != nil && classpolicy.DelayOf(r.pv.Annotations).Invalid {
			f.addInvalidDelay("pv/"+r.pv.Name, r.pv.Annotations)
		}
	}
}

func (f *findings) addInvalidDelay(subject string, annotations map[string]string) {
	f.add(topicDelay, subject, severityWarning, "%s is %.64q, which is not a duration such as 90m, 24h or 7d; nothing is deleted until that is corrected",
		ledgerv1.DeletionDelayAnnotation, annotations[ledgerv1.DeletionDelayAnnotation])
}

func (f *findings) checkDelay(d *driverFacts, class *storagev1.StorageClass, invocation string) {
	flags, _ := d.flags()
	switch terms := classpolicy.Of(d.name, class, nil, flags); {
	case terms.Delay == ledgerv1.Delay{}:
	case d.leaseErr == nil && d.obedience(time.Now()).refuses():
		f.add(topicDelay, class.Name, severityFailed, "its deletion delay is not obeyed: %s", d.obedience(time.Now()).Why)
	case terms.Delay.Invalid:
		f.addInvalidDelay(class.Name, class.Annotations)
	case terms.Shares():
		f.add(topicDelay, class.Name, severityWarning, "Released volumes are held as SharedData, and not deleted after %s, because %s; if each has data of its own, run: %s",
			describeDelay(terms.Delay), terms.Cause, vouching(invocation, class.Name))
	default:
		f.add(topicDelay, class.Name, severityOK, "Released volumes can be restored for %s", describeDelay(terms.Delay))
	}
}
