package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// NameFor returns the name under which a PV is adopted, given whether an intent has the PV's own.
func NameFor(pv *corev1.PersistentVolume, taken bool) string {
	if taken {
		return Suffixed(pv.Name, string(pv.UID))
	}
	return pv.Name
}

// Suffixed returns the name for an intent whose plain name is taken. It depends
// only on its arguments, so that a repeated step records nothing twice.
func Suffixed(name string, distinction ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(distinction, "\x00")))
	suffix := "-" + hex.EncodeToString(sum[:5])
	stem := name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(stem, ".") + suffix
}
