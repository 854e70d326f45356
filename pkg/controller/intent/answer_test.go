package intent

import (
	"errors"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func TestClassify(t *testing.T) {
	for want, all := range map[lifecycle.Answer][]codes.Code{
		lifecycle.Created: {codes.OK},
		lifecycle.Running: {codes.DeadlineExceeded, codes.Canceled, codes.Unavailable, codes.Aborted},
		lifecycle.Refused: {codes.InvalidArgument, codes.OutOfRange, codes.ResourceExhausted, codes.Unimplemented, codes.Unauthenticated, codes.PermissionDenied},
		lifecycle.Failed:  {codes.Internal, codes.Unknown, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.DataLoss, 99},
	} {
		for _, code := range all {
			if got := classify("example.com", status.Error(code, "")); got != want {
				t.Errorf("%s is %s, want %s", code, got, want)
			}
		}
	}
	if got := classify("example.com", errors.New("broken pipe")); got != lifecycle.Running {
		t.Errorf("a transport error is %s, want Running", got)
	}
	exhausted := status.Error(codes.ResourceExhausted, "")
	if got := classify("pd.csi.storage.gke.io", exhausted); got != lifecycle.Failed {
		t.Errorf("a refusal by a driver that may have made the volume is %s, want Failed", got)
	}
	if got := classify("pd.csi.storage.gke.io", errors.Join(driver.ErrNotSent, exhausted)); got != lifecycle.Refused {
		t.Errorf("a call that was not sent is %s, want Refused", got)
	}
}
