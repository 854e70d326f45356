package intent

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

// classify says what the error of a driver's CreateVolume call means for the backend.
func classify(driverName string, err error) lifecycle.Answer {
	if !sent(err) {
		return lifecycle.Refused
	}
	st, ok := status.FromError(err)
	if !ok {
		return lifecycle.Running
	}
	switch st.Code() {
	case codes.OK:
		return lifecycle.Created
	case codes.DeadlineExceeded, codes.Canceled, codes.Unavailable, codes.Aborted:
		return lifecycle.Running
	case codes.InvalidArgument, codes.OutOfRange, codes.ResourceExhausted,
		codes.Unimplemented, codes.Unauthenticated, codes.PermissionDenied:
		if classpolicy.MayCreateDespite(driverName, st.Code().String()) {
			return lifecycle.Failed
		}
		return lifecycle.Refused
	default:
		return lifecycle.Failed
	}
}

func sent(err error) bool { return !errors.Is(err, driver.ErrNotSent) }
