package ledger

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

var (
	createOptions = metav1.CreateOptions{FieldManager: v1alpha1.FieldManager, FieldValidation: metav1.FieldValidationStrict}
	updateOptions = metav1.UpdateOptions{FieldManager: v1alpha1.FieldManager, FieldValidation: metav1.FieldValidationStrict}
)

// Record creates an intent. It fills in the cluster and the time unless the spec has them.
func (l *Ledger) Record(ctx context.Context, name string, spec v1alpha1.IntentSpec) error {
	_, err := l.RecordWithID(ctx, "", name, spec)
	return err
}

// RecordWithID is Record for an intent that this process has to recognise later. It returns it as stored.
func (l *Ledger) RecordWithID(ctx context.Context, id WriteID, name string, spec v1alpha1.IntentSpec) (*standing.Intent, error) {
	if spec.ClusterID == "" {
		spec.ClusterID = l.clusterID
	}
	if spec.RecordedAt.IsZero() {
		spec.RecordedAt = metav1.NewMicroTime(clock.Now())
	}
	meta := metav1.ObjectMeta{Name: name, Labels: v1alpha1.Labels(l.driver), Annotations: id.on(nil)}
	intent := &standing.Intent{ObjectMeta: meta, Spec: spec}
	stored, err := l.api.Create(ctx, intent, createOptions)
	return stored, wrap("recording intent "+name, err)
}

// WriteSpec replaces an intent's spec.
func (l *Ledger) WriteSpec(ctx context.Context, intent *standing.Intent, spec *v1alpha1.IntentSpec) (*standing.Intent, error) {
	next := *intent
	next.Spec = *spec
	if standing.StageOf(&next) == standing.StagePublished {
		next.Annotations = WriteID("").on(intent.Annotations)
	}
	return l.write(ctx, next)
}

// Rewrite is WriteSpec, but makes a new version even of a spec that is stored already.
func (l *Ledger) Rewrite(ctx context.Context, intent *standing.Intent, spec *v1alpha1.IntentSpec) (*standing.Intent, error) {
	next := *intent
	next.Spec, next.Annotations = *spec, NewWriteID().on(intent.Annotations)
	return l.write(ctx, next)
}

func (l *Ledger) write(ctx context.Context, next standing.Intent) (*standing.Intent, error) {
	// This clears the managed fields, which would double the size of an intent.
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	stored, err := l.api.Update(ctx, &next, updateOptions)
	return stored, wrap("writing intent "+next.Name, err)
}

// WriteStatus replaces an intent's status.
func (l *Ledger) WriteStatus(ctx context.Context, intent *standing.Intent, status *v1alpha1.IntentStatus) (*standing.Intent, error) {
	next := *intent
	next.Status = *status
	stored, err := l.api.UpdateStatus(ctx, &next, updateOptions)
	return stored, wrap("writing the status of intent "+intent.Name, err)
}

// Refuse drops an intent's order. The reason is stored first, so that an order
// never vanishes unexplained.
func (l *Ledger) Refuse(ctx context.Context, intent *standing.Intent, why string) (*standing.Intent, error) {
	spec, status := intent.Spec, intent.Status
	status.RefusedOrder = &v1alpha1.RefusedOrder{Action: spec.Order.Action, IssuedAt: spec.Order.IssuedAt, Message: text.Line(why, v1alpha1.MaxMessageLength)}
	spec.Order = nil
	intent, err := l.WriteStatus(ctx, intent, &status)
	if err != nil {
		return nil, err
	}
	return l.WriteSpec(ctx, intent, &spec)
}

// Delete deletes an intent. One that is gone already is no error.
func (l *Ledger) Delete(ctx context.Context, intent *standing.Intent) error {
	return l.delete(ctx, intent, &intent.ResourceVersion)
}

// DeleteAnyVersion is for an intent whose volume is gone, which no edit can undo.
func (l *Ledger) DeleteAnyVersion(ctx context.Context, intent *standing.Intent) error {
	return l.delete(ctx, intent, nil)
}

func (l *Ledger) delete(ctx context.Context, intent *standing.Intent, version *string) error {
	if err := intent.ReadError(); err != nil {
		return err
	}
	err := l.api.Delete(ctx, intent.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &intent.UID, ResourceVersion: version}})
	if cluster.Absent(err) {
		return nil
	}
	return wrap("deleting intent "+intent.Name, err)
}

// Outdated reports whether a write failed only because its object had changed or gone.
func Outdated(err error) bool { return apierrors.IsConflict(err) || cluster.Absent(err) }
