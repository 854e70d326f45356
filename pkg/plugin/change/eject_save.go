package change

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// save writes a new file from which kubectl can create the intents again, held as Imported. Only its owner may read it,
// because a volume's attributes can contain credentials.
func save(path string, list []volumes.Volume) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for _, v := range list {
		saved := &standing.Intent{ObjectMeta: metav1.ObjectMeta{Name: v.Name, Labels: v.Labels}, Spec: v.Spec}
		saved.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind(ledgerv1.Kind))
		saved.Spec.Order, saved.Spec.HeldAs = nil, ledgerv1.ReasonImported
		encoded, failed := output.EncodeYAML(saved)
		if failed == nil {
			_, failed = fmt.Fprintf(file, "---\n%s", encoded)
		}
		err = cmp.Or(err, failed)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path)) // A partial file could be mistaken for a complete one.
	}
	return nil
}
