package plugin

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/inventory"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var userInfo = regexp.MustCompile(`^(\w+://)?[^/]*@`)

// readContext fails for any error but a missing right to something other than PVs.
func (s *session) readContext(ctx context.Context, name string, progress *progressLine) (*inventory.Cluster, error) {
	if name != currentContext {
		s = s.inContext(name)
	}
	config, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	reader := clusterReader{progress: progress, found: &inventory.Cluster{Name: cmp.Or(*s.flags.Context, config.CurrentContext, "(none)")}}
	if err == nil {
		reader.cluster, err = s.connect()
	}
	if err == nil {
		// The report is passed on, and a kubeconfig's URL can have a password.
		reader.found.Server = userInfo.ReplaceAllString(reader.config.Host, "$1")
		err = reader.read(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("context %s cannot be read, and without it its disks would look unused: %w\n"+
			"Choose the clusters with --contexts, or give their saved PersistentVolumes with --pvs. If they are gone, pass --no-cluster", reader.found.Name, err)
	}
	return reader.found, nil
}

type clusterReader struct {
	*cluster
	found    *inventory.Cluster
	progress *progressLine
	objects  int
}

func (r *clusterReader) tick() {
	r.objects++
	r.progress.show(func() string { return fmt.Sprintf("Reading context %s: %s", r.found.Name, count(r.objects, "object")) })
}

// optional turns a missing right into a sentence of the report.
func (r *clusterReader) optional(err error, kind, consequence string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.found.NotChecked = append(r.found.NotChecked, fmt.Sprintf("%s of %s, which you may not list: %s.", kind, r.found.Name, consequence))
	return nil
}

// read takes the kinds in the order in which a volume gets them, so that none slips between two lists.
func (r *clusterReader) read(ctx context.Context) error {
	r.progress.show(func() string { return "Reading context " + r.found.Name })
	core, s := r.kube.CoreV1(), &survey{}
	var err error
	if s.Intents, err = listAll[*intent](ctx, "intents", r.intents.List); !apierrors.IsNotFound(err) {
		if err := r.optional(err, "Intents", "if Volume Ledger runs there, a disk that only an intent names is not Recorded but Unmatched"); err != nil {
			return err
		}
	}
	var claimsErr error
	if len(s.Intents) > 0 {
		s.Claims, claimsErr = listAs(ctx, "claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List, standing.NameClaim)
		if err := r.optional(claimsErr, "Claims", "a volume that is on its way to its claim is Recorded too"); err != nil {
			return err
		}
	}

	r.found.ReadAt = time.Now()
	_, err = listAs(ctx, "PersistentVolumes", core.PersistentVolumes().List, func(pv *corev1.PersistentVolume) (_ struct{}) {
		if r.tick(); !pvspec.IsStandIn(pv) {
			r.found.PVs = append(r.found.PVs, inventory.FromPV(pv))
		}
		if len(s.Intents) > 0 {
			s.PVs = append(s.PVs, standing.TrimPV(pv))
		}
		return
	})
	if err != nil {
		return err
	}
	if err := r.optional(r.readPods(ctx), "Pods", "a Bound disk is Idle only if a listing shows it detached"); err != nil {
		return err
	}

	if err := r.surveyRest(ctx, s); err != nil {
		return err
	}
	r.found.Classes = map[string]inventory.Class{}
	for _, class := range s.Classes {
		r.found.Classes[class.Name] = inventory.Class{Driver: classpolicy.DriverOf(class), Parameters: class.Parameters}
	}
	s.Now = time.Now()
	r.addIntents(s.judged(), claimsErr == nil && len(s.forbidden) == 0)
	return nil
}

func (r *clusterReader) readPods(ctx context.Context) error {
	used := sets.New[types.NamespacedName]()
	_, err := listAs(ctx, "pods", r.kube.CoreV1().Pods(metav1.NamespaceAll).List, func(pod *corev1.Pod) (_ struct{}) {
		if r.tick(); pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return
		}
		for _, volume := range pod.Spec.Volumes {
			if source := volume.PersistentVolumeClaim; source != nil {
				used.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: source.ClaimName})
			} else if volume.Ephemeral != nil {
				used.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, &volume)})
			}
		}
		return
	})
	if err == nil {
		r.found.UsedClaims = used
	}
	return err
}

// addIntents gives reasons only if all that they depend on was read.
func (r *clusterReader) addIntents(s *survey, withReasons bool) {
	pvs := make(map[string]*inventory.Reference, len(s.PVs))
	for _, pv := range r.found.PVs {
		pvs[pv.Name] = pv
	}
	for _, record := range s.records {
		var reason string
		if withReasons {
			reason = string(record.Reason)
		}
		if record.pv != nil {
			if record.bound() {
				pvs[record.pv.Name].Reason = reason
			}
			continue
		}
		last := pvspec.Last(&record.Spec)
		ref := &inventory.Reference{
			Name: record.Name, ID: record.id(), VolumeName: record.Spec.VolumeName, Class: last.StorageClassName, Reason: reason,
			Bytes: max(record.Spec.Size.Value(), 0), Created: record.Spec.RecordedAt.Time, UnusedSince: record.Since,
			MayNotExist: !record.Exists, Awaited: record.inService(), Untracked: !standing.Tracked(record.intent),
		}
		if last.Claim != nil {
			ref.Claim = types.NamespacedName{Namespace: last.Claim.Namespace, Name: last.Claim.Name}
		}
		ref.SetAttributes(ptr.Deref(last.Volume, ledgerv1.Volume{}).Context)
		r.found.Intents = append(r.found.Intents, ref)
	}
}
