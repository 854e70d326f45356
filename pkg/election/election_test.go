package election

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// These tests run on synctest's clock, so their sleeps take no time.

var timing = Config{Driver: "disk.example.com", Namespace: "storage", LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

func run(ctx context.Context, t *testing.T, client *fake.Clientset, config Config, lead func(context.Context) error) (*Elector, <-chan error) {
	t.Helper()
	e, err := New(client, config)
	if err != nil {
		t.Fatal(err)
	}
	result := make(chan error, 1)
	go func() { result <- e.Run(ctx, lead) }()
	synctest.Wait()
	return e, result
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func storedLease(t *testing.T, client *fake.Clientset) *coordinationv1.Lease {
	t.Helper()
	lease, err := client.CoordinationV1().Leases(timing.Namespace).Get(t.Context(), "disk-example-com", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return lease
}

func TestLeaseName(t *testing.T) {
	for driver, want := range map[string]string{"ebs.csi.aws.com": "ebs-csi-aws-com", "a/b_c": "a-b-c", "Disk.example.": "disk-example-x"} {
		if got := LeaseName(driver); got != want {
			t.Errorf("LeaseName(%q) = %q, want %q", driver, got, want)
		}
	}
}

func TestCheckFailsAtTheRenewDeadlineAndHealthLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, unstuck := fake.NewSimpleClientset(), make(chan struct{})
		var stuck atomic.Bool
		client.PrependReactor("*", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			if !stuck.Load() {
				return false, nil, nil
			}
			<-unstuck
			return true, nil, errors.New("the API server is gone")
		})
		e, result := run(t.Context(), t, client, timing, untilCancelled)
		stuck.Store(true)
		health := func() int {
			reply := httptest.NewRecorder()
			e.Health().ServeHTTP(reply, nil)
			return reply.Code
		}

		time.Sleep(timing.RenewDeadline - time.Millisecond)
		if err := e.Check(); err != nil {
			t.Errorf("before the deadline: %v", err)
		}
		time.Sleep(time.Millisecond)
		if e.Check() == nil || health() != http.StatusOK {
			t.Errorf("at the deadline Check is %v and health %d", e.Check(), health())
		}
		time.Sleep(timing.LeaseDuration + healthSlack)
		if health() != http.StatusInternalServerError {
			t.Errorf("long after the deadline health is %d", health())
		}
		close(unstuck)
		if err := <-result; err == nil || !strings.Contains(err.Error(), "lost the lease") {
			t.Errorf("Run returned %v", err)
		}
	})
}

func TestTheLeaseIsKeptUntilTheLeaderHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, config, stopped := fake.NewSimpleClientset(), timing, make(chan struct{})
		config.ReleaseOnExit = true
		ctx, cancel := context.WithCancel(t.Context())
		first, result := run(ctx, t, client, config, func(context.Context) error { <-stopped; return nil })
		second, _ := run(t.Context(), t, client, config, untilCancelled)

		cancel()
		time.Sleep(3 * config.LeaseDuration)
		if first.Check() != nil || second.Check() == nil {
			t.Errorf("while the first shuts down, Check is %v for it and %v for the second", first.Check(), second.Check())
		}
		close(stopped)
		if err := <-result; err != nil {
			t.Errorf("Run returned %v", err)
		}
		time.Sleep(3 * config.RetryPeriod)
		if first.Check() == nil || second.Check() != nil {
			t.Errorf("after the release, Check is %v for the first and %v for the second", first.Check(), second.Check())
		}
	})
}

func TestLaterHoldersKnowWhenAnotherProvisionerLed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		leadOnce := func() time.Time {
			failure := errors.New("the leader failed")
			e, result := run(t.Context(), t, client, timing, func(context.Context) error { return failure })
			if err := <-result; !errors.Is(err, failure) {
				t.Errorf("Run returned %v", err)
			}
			return e.OtherProvisionerUntil()
		}
		if first, second := leadOnce(), leadOnce(); !first.IsZero() || !second.IsZero() {
			t.Errorf("with no other provisioner, OtherProvisionerUntil is %s and then %s", first, second)
		}

		time.Sleep(time.Minute)
		lease := storedLease(t, client)
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = new("other"), new(metav1.NowMicro())
		if _, err := client.CoordinationV1().Leases(timing.Namespace).Update(t.Context(), lease, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		if HeldByLedger(lease) {
			t.Errorf("the other provisioner's lease counts as ours")
		}
		until := leadOnce()
		if !until.After(lease.Spec.RenewTime.Time) || !HeldByLedger(storedLease(t, client)) {
			t.Errorf("after the takeover OtherProvisionerUntil is %s, and the lease %+v", until, storedLease(t, client))
		}
		if later := leadOnce(); !later.Equal(until.Truncate(time.Microsecond)) {
			t.Errorf("the next holder has %s, want %s", later, until)
		}
	})
}

func TestAStandbyCountsFromTheLastRenewalWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, config := fake.NewSimpleClientset(), timing
		config.LeaseDuration, config.RenewDeadline, config.RetryPeriod = 2500*time.Millisecond, 2400*time.Millisecond, 50*time.Millisecond
		ctx, cancel := context.WithCancel(t.Context())
		_, result := run(ctx, t, client, config, untilCancelled)
		standby, _ := run(t.Context(), t, client, config, untilCancelled)
		time.Sleep(975 * time.Millisecond)
		cancel()
		<-result

		// The duration is stored rounded up, as three seconds.
		time.Sleep(time.Until(storedLease(t, client).Spec.RenewTime.Add(3 * time.Second)))
		if standby.Check() == nil {
			t.Error("the standby leads before the Lease has expired")
		}
		time.Sleep(time.Second)
		if err := standby.Check(); err != nil {
			t.Errorf("after the Lease has expired: %v", err)
		}
	})
}
