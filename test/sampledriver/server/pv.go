package server

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// readPV says whether a delete goes on under Modes.DeleteReadsPV, and if not, what it answers.
func (s *server) readPV(ctx context.Context, id string) (proceed bool, answer error) {
	s.mu.Lock()
	mode := s.backend.Config.Modes.DeleteReadsPV
	v, _ := s.backend.Volume(id)
	s.mu.Unlock()
	if mode == "" {
		return true, nil
	}
	// Like every other call, this one outlives its caller.
	switch err := s.getPV(context.WithoutCancel(ctx), cmp.Or(v.Name, id)); {
	case err == nil:
		return true, nil
	case apierrors.IsNotFound(err) && mode == backend.SkipsWithoutPV:
		return false, nil
	default:
		return false, status.Errorf(codes.Internal, "read the volume's PersistentVolume: %v", err)
	}
}

func (s *server) getPV(ctx context.Context, name string) error {
	if s.config.Kubeconfig == "" {
		// clientcmd would fall back on whatever cluster the environment names.
		return errors.New("the driver's Config has no Kubeconfig")
	}
	config, err := clientcmd.BuildConfigFromFlags("", s.config.Kubeconfig)
	if err != nil {
		return err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	_, err = client.Resource(corev1.SchemeGroupVersion.WithResource("persistentvolumes")).Get(ctx, name, metav1.GetOptions{})
	return err
}
