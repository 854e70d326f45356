package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// Result has a sentence for each volume or object that it counts.
type Result struct {
	// Lost volumes had data or a PV, and were destroyed or wiped with no order and no Released PV whose delay
	// was over. Any volume that was deleted during a pause counts too.
	Lost []string
	// Leaked volumes exist, and neither a PV nor an intent shows them.
	Leaked []string
	// Stuck objects still wait for the sidecar.
	Stuck []string
	// Violations are of the other rules, such as no call without a record.
	Violations []string
	// Held volumes wait for an operator. They do not fail the run, but one without a cause is also a violation.
	Held map[ledgerv1.Reason]int
	// Late calls came from a leader just after it was resumed from SIGSTOP. They are a documented limit, and do not fail the run.
	Late []string
}

// Check applies every check.
func Check(e Observations) Result {
	c := newChecker(e)
	c.losses()
	c.leaks()
	c.stuckClaims()
	c.stuckPVs()
	c.finalizers()
	c.secrets()
	if !e.NoLedger {
		c.pauses()
		c.stuckIntents()
		c.holds()
		c.creations()
		c.deletions()
		c.records()
		c.standIns()
		c.overlaps()
		c.quiet()
	}
	return c.Result
}

// Err is nil if every promise was kept, and otherwise names the first failures of each kind.
func (v Result) Err() error {
	const accountedFor = 15
	var text strings.Builder
	for _, kind := range []struct {
		name     string
		findings []string
	}{{"lost", v.Lost}, {"leaked", v.Leaked}, {"stuck", v.Stuck}, {"violation", v.Violations}} {
		for _, finding := range kind.findings[:min(len(kind.findings), accountedFor)] {
			fmt.Fprintf(&text, "\n  %s: %s", kind.name, finding)
		}
	}
	return harness.Expect(text.Len() == 0, "%s%s", v, text.String())
}

// Add counts another run in.
func (v *Result) Add(other Result) {
	v.Lost = append(v.Lost, other.Lost...)
	v.Leaked = append(v.Leaked, other.Leaked...)
	v.Stuck = append(v.Stuck, other.Stuck...)
	v.Violations = append(v.Violations, other.Violations...)
	v.Late = append(v.Late, other.Late...)
	if v.Held == nil {
		v.Held = map[ledgerv1.Reason]int{}
	}
	for reason, count := range other.Held {
		v.Held[reason] += count
	}
}

// HeldByReason is such as "2 RetainPolicy, 1 Stale", or "0".
func (v Result) HeldByReason() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(v.Held)) {
		parts = append(parts, fmt.Sprintf("%d %s", v.Held[reason], reason))
	}
	if parts == nil {
		return "0"
	}
	return strings.Join(parts, ", ")
}

func (v Result) String() string {
	return fmt.Sprintf("%d leaked, %d lost, %d stuck, %d other violations; held: %s", len(v.Leaked), len(v.Lost), len(v.Stuck), len(v.Violations), v.HeldByReason())
}

type (
	claimHistory  = History[*corev1.PersistentVolumeClaim]
	classHistory  = History[*storagev1.StorageClass]
	pvHistory     = History[*corev1.PersistentVolume]
	intentHistory = History[*harness.Intent]
)

// checker is the observations with their indexes, and the result so far.
type checker struct {
	Observations
	Result

	stored          map[string]bool
	destroyed       map[string]bool
	standInPVs      []pvHistory
	staticPVs       []pvHistory
	dataByVolume    map[string][]Data
	writesByName    map[string][]proxy.Request
	callsByName     map[string][]sampledriver.Call
	callsByProcess  map[uint64][]sampledriver.Call
	claimsByVolume  map[string][]claimHistory
	classesByName   map[string][]classHistory
	pvsByHandle     map[string][]pvHistory
	pvsByName       map[string][]pvHistory
	intentsByHandle map[string][]intentHistory
	intentsByVolume map[string][]intentHistory
}

func newChecker(e Observations) *checker {
	// A stand-in is the sidecar's means of deleting a volume, and no sign that anyone uses it.
	pvs := groupBy(e.PVs, func(l pvHistory) bool { return l.last().Labels[ledgerv1.StandInLabel] != "" })
	e.PVs = pvs[false]
	c := &checker{
		Observations:    e,
		Result:          Result{Held: map[ledgerv1.Reason]int{}},
		stored:          map[string]bool{},
		destroyed:       map[string]bool{},
		standInPVs:      pvs[true],
		staticPVs:       slices.DeleteFunc(slices.Clone(e.PVs), func(l pvHistory) bool { return provisioned(l.last()) }),
		dataByVolume:    groupBy(e.Data, func(d Data) string { return d.VolumeID }),
		writesByName:    groupBy(e.Writes, func(w proxy.Request) string { return w.Name }),
		callsByName:     groupBy(e.Calls, func(call sampledriver.Call) string { return call.Name }),
		callsByProcess:  groupBy(e.Calls, func(call sampledriver.Call) uint64 { return call.Connection }),
		claimsByVolume:  groupBy(e.Claims, func(l claimHistory) string { return harness.VolumeName(l.last()) }),
		classesByName:   groupBy(e.Classes, func(l classHistory) string { return l.last().Name }),
		pvsByHandle:     groupBy(e.PVs, func(l pvHistory) string { return handleOf(l.last()) }),
		pvsByName:       groupBy(e.PVs, func(l pvHistory) string { return l.last().Name }),
		intentsByHandle: groupBy(e.Intents, func(l intentHistory) string { return l.last().Spec.VolumeHandle }),
		intentsByVolume: groupBy(e.Intents, func(l intentHistory) string { return l.last().Spec.VolumeName }),
	}
	for _, volume := range e.Volumes {
		c.stored[volume.ID] = true
	}
	for _, call := range e.Calls {
		for _, volume := range call.Destroyed {
			c.destroyed[volume.ID] = true
		}
	}
	// An intent with no handle has nothing to do with a PV that has none.
	delete(c.pvsByHandle, "")
	return c
}

// handleOf is empty for a PV that is not a CSI one.
func handleOf(pv *corev1.PersistentVolume) string {
	if pv.Spec.CSI == nil {
		return ""
	}
	return pv.Spec.CSI.VolumeHandle
}

func provisioned(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[harness.ProvisionedByAnnotation] != ""
}

func retains(pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete
}

// commandGiven reports whether someone ran a command of the plugin on the intent that has a volume's name.
func (c *checker) commandGiven(command, name string) bool {
	return slices.Contains(c.Commands[name], command)
}

// describe adds its claim to the name of a volume, PV or intent.
func (c *checker) describe(name string) string {
	if claims := c.claimsByVolume[name]; claims != nil {
		return fmt.Sprintf("%s (claim %s)", name, claims[0].last().Name)
	}
	return name
}

func report(findings *[]string, format string, args ...any) {
	*findings = append(*findings, fmt.Sprintf(format, args...))
}
