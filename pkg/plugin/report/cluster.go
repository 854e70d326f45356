package report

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
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var userInfo = regexp.MustCompile(`^(\w+://)?[^/]*@`)

// readContext fails on any error, except for a missing permission to list something other than PVs.
func readContext(ctx context.Context, s *cli.Session, name string, progress *progressLine) (*inventory.Cluster, error) {
	if name != currentContext {
		s = s.InContext(name)
	}
	config, err := s.Flags.ToRawKubeConfigLoader().RawConfig()
	reader := clusterReader{progress: progress, found: &inventory.Cluster{Name: cmp.Or(*s.Flags.Context, config.CurrentContext, "(none)")}}
	if err == nil {
		reader.Client, err = s.Connect()
	}
	if err == nil {
		// People share the report, and the URL in a kubeconfig can contain a password.
		reader.found.Server = userInfo.ReplaceAllString(reader.Config.Host, "$1")
		err = reader.read(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("context %s cannot be read, and without it its disks would look unused: %w\n"+
			"Choose the clusters with --contexts, or give their saved PersistentVolumes with --pvs. If they are gone, pass --no-cluster", reader.found.Name, err)
	}
	return reader.found, nil
}

type clusterReader struct {
	*volumes.Client
	found    *inventory.Cluster
	progress *progressLine
	objects  int
}

func (r *clusterReader) tick() {
	r.objects++
	r.progress.show(func() string {
		return fmt.Sprintf("Reading context %s: %s", r.found.Name, output.Count(r.objects, "object"))
	})
}

// optional turns a missing permission into a line under "Not checked".
func (r *clusterReader) optional(err error, kind, consequence string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	r.found.NotChecked = append(r.found.NotChecked, fmt.Sprintf("%s of %s, which you may not list: %s.", kind, r.found.Name, consequence))
	return nil
}

// read lists the kinds in the order in which a volume gets them, so that no volume is missed between two lists.
func (r *clusterReader) read(ctx context.Context) error {
	r.progress.show(func() string { return "Reading context " + r.found.Name })
	core, cluster := r.Kube.CoreV1(), &volumes.Cluster{}
	var err error
	if cluster.Intents, err = volumes.ListAll[*standing.Intent](ctx, "intents", r.Intents.List); !apierrors.IsNotFound(err) {
		if err := r.optional(err, "Intents", "if Volume Ledger runs there, a disk that only an intent names is not Recorded but Unmatched"); err != nil {
			return err
		}
	}
	var claimsErr error
	if len(cluster.Intents) > 0 {
		cluster.Claims, claimsErr = volumes.ListAs(ctx, "claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List, standing.SummarizeClaim)
		if err := r.optional(claimsErr, "Claims", "a volume that is on its way to its claim is Recorded too"); err != nil {
			return err
		}
	}

	r.found.ReadAt = time.Now()
	err = volumes.ListEach(ctx, "PersistentVolumes", core.PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
		r.tick()
		if !pvspec.IsStandIn(pv) {
			r.found.PVs = append(r.found.PVs, inventory.FromPV(pv))
		}
		if len(cluster.Intents) > 0 {
			cluster.PVs = append(cluster.PVs, standing.TrimPV(pv))
		}
	})
	if err != nil {
		return err
	}
	if err := r.optional(r.readPods(ctx), "Pods", "a Bound disk is Idle only if a listing shows it detached"); err != nil {
		return err
	}

	if err := r.ReadOptional(ctx, cluster); err != nil {
		return err
	}
	r.found.Classes = map[string]inventory.Class{}
	for _, class := range cluster.Classes {
		r.found.Classes[class.Name] = inventory.Class{Driver: classpolicy.DriverOf(class), Parameters: class.Parameters}
	}
	cluster.Now = time.Now()
	r.addIntents(cluster.Index(), claimsErr == nil && len(cluster.Forbidden) == 0)
	return nil
}

func (r *clusterReader) readPods(ctx context.Context) error {
	used := sets.New[types.NamespacedName]()
	err := volumes.ListEach(ctx, "pods", r.Kube.CoreV1().Pods(metav1.NamespaceAll).List, func(pod *corev1.Pod) {
		r.tick()
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return
		}
		for _, volume := range pod.Spec.Volumes {
			if source := volume.PersistentVolumeClaim; source != nil {
				used.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: source.ClaimName})
			} else if volume.Ephemeral != nil {
				used.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, &volume)})
			}
		}
	})
	if err == nil {
		r.found.UsedClaims = used
	}
	return err
}

// addIntents sets the reasons only if everything that they depend on could be read.
func (r *clusterReader) addIntents(cluster *volumes.Cluster, withReasons bool) {
	pvs := make(map[string]*inventory.Reference, len(cluster.PVs))
	for _, pv := range r.found.PVs {
		pvs[pv.Name] = pv
	}
	for _, v := range cluster.WithIntent {
		var reason string
		if withReasons {
			reason = string(v.Reason)
		}
		if v.PV != nil {
			if v.FollowsPV() {
				pvs[v.PV.Name].Reason = reason
			}
			continue
		}
		last := pvspec.Last(&v.Spec)
		ref := &inventory.Reference{
			Name: v.Name, UID: v.UID, ID: v.ID(), VolumeName: v.Spec.VolumeName, Class: last.StorageClassName, Reason: reason,
			Bytes: max(v.Spec.Size.Value(), 0), Created: v.Spec.RecordedAt.Time, UnusedSince: v.Since,
			MayNotExist: !v.Exists, Awaited: v.Claimed(), Untracked: !standing.Tracked(v.Intent),
		}
		if last.Claim != nil {
			ref.Claim = types.NamespacedName{Namespace: last.Claim.Namespace, Name: last.Claim.Name}
		}
		ref.SetAttributes(ptr.Deref(last.Volume, ledgerv1.Volume{}).Context)
		r.found.Intents = append(r.found.Intents, ref)
	}
}
