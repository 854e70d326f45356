package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// save writes a new file from which kubectl makes the intents again, held. It is
// private, since a volume's attributes can be credentials.
func save(path string, records []record) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for _, r := range records {
		saved := &intent{ObjectMeta: metav1.ObjectMeta{Name: r.Name, Labels: r.Labels}, Spec: r.Spec}
		saved.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind(ledgerv1.Kind))
		saved.Spec.Order, saved.Spec.HeldAs = nil, ledgerv1.ReasonImported
		encoded, failed := encodeYAML(saved)
		if failed == nil {
			_, failed = fmt.Fprintf(file, "---\n%s", encoded)
		}
		err = cmp.Or(err, failed)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path)) // Half a file would pass for a whole one.
	}
	return nil
}
