package version

import "testing"

func TestChoose(t *testing.T) {
	for _, test := range []struct{ linked, module, want string }{
		{"v1.2.3", "v1.0.0", "v1.2.3"},
		{"", "v1.0.0", "v1.0.0"},
		{"", "(devel)", "devel"},
		{"", "", "devel"},
	} {
		if got := choose(test.linked, test.module); got != test.want {
			t.Errorf("choose(%q, %q) = %q, want %q", test.linked, test.module, got, test.want)
		}
	}
}
