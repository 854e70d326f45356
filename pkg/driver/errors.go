package driver

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// ErrNotSent marks a call that never left this process.
var ErrNotSent = errors.New("call not sent")

// maxErrorText leaves room for our own words in a message of 1,024 bytes.
const maxErrorText = 640

// sanitize bounds a driver's error and masks the secrets that it may echo.
func sanitize(err error, secrets map[string]string) error {
	if err == nil {
		return nil
	}
	st := status.Convert(err)
	code := st.Code()
	// gRPC reports a reply too large to read as ResourceExhausted. That is not
	// a refusal: the driver has done the work.
	if code == codes.ResourceExhausted && strings.Contains(st.Message(), "larger than max") {
		code = codes.Internal
	}
	return status.Error(code, text.Line(mask(st.Message(), secrets), maxErrorText))
}

func mask(message string, secrets map[string]string) string {
	var forms []string
	for _, value := range secrets {
		if strings.TrimSpace(value) == "" {
			continue
		}
		quoted := strconv.Quote(value)
		forms = append(forms, value, strings.TrimSpace(value), quoted[1:len(quoted)-1],
			base64.StdEncoding.EncodeToString([]byte(value)))
	}
	// Longest first, so that a value that begins another does not expose the rest.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	pairs := make([]string, 0, 2*len(forms))
	for _, form := range forms {
		pairs = append(pairs, form, "***")
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

func notSent(cause error) error {
	return fmt.Errorf("%w: %w", ErrNotSent, cause)
}
