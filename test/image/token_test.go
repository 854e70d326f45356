package image_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

const accountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// token is a service account's token, which is valid for as long as its anchor exists.
type token struct {
	text string
	// anchor is a Secret and not the Pod, so that one of a pod's tokens can end without the others.
	anchor *corev1.Secret
}

func (w world) newToken(account string) token {
	w.t.Helper()
	anchor := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, GenerateName: "anchor-"}}
	w.Create(anchor)
	request, err := w.Cluster.Clientset().CoreV1().ServiceAccounts(anchor.Namespace).CreateToken(w.t.Context(), account,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: anchor.Name, UID: anchor.UID},
		}}, metav1.CreateOptions{})
	w.Must(err)
	return token{request.Status.Token, anchor}
}

// revoke returns once the API server, which remembers a good token for some seconds, refuses them all.
func (w world) revoke(tokens ...token) {
	w.t.Helper()
	for _, t := range tokens {
		w.Delete(t.anchor)
	}
	for _, t := range tokens {
		w.Eventually("the old token is refused", func() error {
			review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: t.text}}
			w.Must(w.Cluster.Client.Create(w.t.Context(), review))
			return harness.Expect(!review.Status.Authenticated, "it is still good")
		})
	}
}

// waitRenewalWith waits until a Lease has been written with the token.
func (w world) waitRenewalWith(t token) {
	w.t.Helper()
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(t.text, ".")[1])
	var claims struct{ JTI string }
	w.Must(errors.Join(err, json.Unmarshal(payload, &claims)))
	w.Eventually("the Lease is renewed with the new token", func() error {
		log, err := os.ReadFile(auditLog())
		return errors.Join(err, harness.Expect(strings.Contains(string(log), `"JTI=`+claims.JTI+`"`), "the audit log does not name it"))
	})
}

// project gives the pod a new token as the kubelet does. The files are links through ..data,
// itself a link that one rename turns to a new folder, and the old folder is then removed.
func (p *pod) project() {
	w := p.world
	w.t.Helper()
	p.token = w.newToken(p.spec.ServiceAccountName)
	data, version := filepath.Join(p.account, "..data"), ".."+rand.Text()
	previous, _ := os.Readlink(data) // At first there is none.

	folder := filepath.Join(p.account, version)
	w.Must(errors.Join(os.Mkdir(folder, 0o700), os.Chmod(folder, 0o755), os.Chmod(p.account, 0o755)))
	for name, content := range map[string]string{"token": p.token.text, "ca.crt": string(w.Cluster.Config().CAData), "namespace": harness.SystemNamespace} {
		file := filepath.Join(folder, name)
		w.Must(errors.Join(os.WriteFile(file, []byte(content), 0o600), os.Chown(file, int(p.user.Uid), int(p.user.Gid))))
		if previous == "" {
			w.Must(os.Symlink(filepath.Join("..data", name), filepath.Join(p.account, name)))
		}
	}
	w.Must(errors.Join(os.Symlink(version, data+"_tmp"), os.Rename(data+"_tmp", data)))
	if previous != "" {
		w.Must(os.RemoveAll(filepath.Join(p.account, previous)))
	}
}
