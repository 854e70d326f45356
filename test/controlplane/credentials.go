package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	certificateFile = "serving.crt"
	keyFile         = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokenFile       = "tokens.csv"

	tokenLifetime = 30 * 24 * time.Hour
)

type credentials struct {
	certificate []byte
	adminToken  string
}

// newCredentials makes keys that serve this one control plane, and writes them where the API server reads them.
func newCredentials(dir string) (credentials, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return credentials{}, fmt.Errorf("make the serving certificate: %w", err)
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return credentials{}, fmt.Errorf("make the service account key: %w", err)
	}
	token := rand.Text()
	for name, data := range map[string][]byte{
		certificateFile: certificate,
		keyFile:         key,
		signingKeyFile:  signingKey,
		tokenFile:       []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return credentials{}, err
		}
	}
	return credentials{certificate: certificate, adminToken: token}, nil
}

// ServiceAccountConfig acts as a service account, which it creates if need be. The namespace must exist.
func (cp *ControlPlane) ServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	accounts := cp.client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("create service account %s/%s: %w", namespace, name, err)
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("get a token for service account %s/%s: %w", namespace, name, err)
	}
	config := cp.Config()
	config.BearerToken = token.Status.Token
	return config, nil
}

// ServiceAccountKubeconfig is ServiceAccountConfig as a file, whose path it returns.
func (cp *ControlPlane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	config, err := cp.ServiceAccountConfig(ctx, namespace, name)
	if err != nil {
		return "", err
	}
	// Each caller gets a file of its own, so that none reads one that another is writing.
	path := filepath.Join(cp.dir, "accounts", namespace+"_"+name+"_"+rand.Text()+".kubeconfig")
	return path, WriteKubeconfig(path, config)
}

// WriteKubeconfig saves a configuration's host, CA data and bearer token.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "volume-ledger"
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
	if err != nil {
		return fmt.Errorf("write kubeconfig %s: %w", path, err)
	}
	return nil
}
