package deleter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// secret reads the secret for DeleteVolume. If that is gone or forbidden, the call
// is worth a try without it, and missing says why it has to be.
func (g *Gate) secret(ctx context.Context, f standing.Facts, last map[string]string) (secret map[string]string, missing, err error) {
	ref, known, err := g.secretRef(f)
	if err != nil {
		return nil, nil, err
	}
	if !known && slices.ContainsFunc(g.Cluster.Classes(), request.NamesProvisionerSecret) {
		return nil, errors.New("the driver's classes use a secret, and nothing names this volume's; give it with delete --secret"), nil
	}
	secret, err = request.ReadSecret(ctx, g.Client, ref)
	switch gone := apierrors.IsNotFound(err) || apierrors.IsForbidden(err); {
	case gone && last != nil && equality.Semantic.DeepEqual(ref, f.Intent.Spec.SecretRef):
		return last, nil, nil
	case gone:
		return nil, err, nil
	default:
		return secret, nil, err
	}
}

// secretRef asks the order, the PV, the intent and the class, and takes the first
// answer. Another secret than the one named might reach another backend.
func (g *Gate) secretRef(f standing.Facts) (ref *v1alpha1.SecretReference, known bool, err error) {
	spec := f.Intent.Spec
	if standing.Ordered(f.Intent, v1alpha1.ActionDelete) && spec.Order.SecretRef != nil {
		return spec.Order.SecretRef, true, nil
	}
	name := cmp.Or(standing.PVName(f.Intent), f.Intent.Name)
	if pv := f.PV(); pv != nil {
		if ref := pvspec.DeletionSecret(pv.PersistentVolume); ref != nil {
			return ref, true, nil
		}
		spec = pvspec.Follow(spec, pv.PersistentVolume)
	}
	last := pvspec.Last(&spec)
	if last.SecretRef != nil {
		return last.SecretRef, true, nil
	}
	class := g.Cluster.Class(last.StorageClassName)
	if class == nil {
		return nil, false, nil
	}
	ref, err = g.Settings.DeletionSecret(class, name, last.Claim)
	return ref, true, err
}
