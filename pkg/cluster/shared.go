package cluster

import (
	"context"
	"fmt"
	"reflect"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Shared lets equal reads that overlap make one request, as when many claims have one source.
// An answer may be from just before it was asked for, so no deletion may rely on it.
func Shared(live client.Reader) client.Reader { return &shared{live: live} }

type shared struct {
	live  client.Reader
	reads singleflight.Group
}

func (s *shared) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	return share(s, fmt.Sprint(key, opts), into, func(own client.Object) error { return s.live.Get(ctx, key, own, opts...) })
}

func (s *shared) List(ctx context.Context, into client.ObjectList, opts ...client.ListOption) error {
	return share(s, fmt.Sprintf("%#v", opts), into, func(own client.ObjectList) error { return s.live.List(ctx, own, opts...) })
}

func share[T runtime.Object](s *shared, what string, into T, read func(T) error) error {
	target := reflect.ValueOf(into).Elem()
	answer, err, _ := s.reads.Do(target.Type().PkgPath()+" "+target.Type().Name()+" "+what, func() (any, error) {
		own := into.DeepCopyObject().(T)
		return own, read(own)
	})
	if err == nil {
		target.Set(reflect.ValueOf(answer.(T).DeepCopyObject()).Elem())
	}
	return err
}
