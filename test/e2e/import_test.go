package e2e_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	trident       = "csi.trident.netapp.io"
	tridentImport = "trident.netapp.io/importOriginalName"
)

// addImportedVolume has the driver answer every create with an old volume that has data.
func (s *scenario) addImportedVolume() string {
	s.t.Helper()
	old := s.Driver.AddVolume(sampledriver.Volume{})
	s.Driver.Fill(old.ID)
	s.Driver.SetModes(sampledriver.Modes{ImportID: old.ID})
	return old.ID
}

func TestOrphanThatMayBeAnImportedVolumeIsHeld(t *testing.T) {
	t.Parallel()
	for driver, c := range map[string]struct {
		everyday, importing parameters
		annotation          string
	}{
		trident:                           {parameters{"backendType": "ontap-nas"}, parameters{"backendType": "ontap-nas"}, tridentImport},
		"linstor.csi.linbit.com":          {parameters{"linstor.csi.linbit.com/storagePool": "thin"}, parameters{"linstor.csi.linbit.com/usePvcName": "true"}, ""},
		"diskplugin.csi.alibabacloud.com": {parameters{"type": "cloud_essd"}, parameters{"volume.alibabacloud.com/disk-id": "d-1"}, ""},
	} {
		t.Run(driver, func(t *testing.T) {
			s := startScenarioWith(t, sampledriver.Config{Name: driver}, metadataFlag)
			_, unused := s.orphanVolume(s.Claim("everyday", s.createClass("everyday", c.everyday)))
			s.waitDeleted(unused)

			old := s.addImportedVolume()
			b := s.Claim("data", s.createClass("importing", c.importing))
			if c.annotation != "" {
				b.Annotate(c.annotation, "legacy")
			}
			claim, fail := s.holdCreate(b, sampledriver.AfterEffect, codes.Internal)
			s.sidecar.Kill()
			fail()
			s.DeleteAndWait(claim)
			s.restart(metadataFlag)
			s.WaitHeld(claim, ledgerv1.ReasonSharedData, old)
			s.wantLeftAlone(old)
		})
	}
}

func TestImportAnnotationThatIsAddedToAStuckClaimKeepsTheOldVolume(t *testing.T) {
	s := startScenarioWith(t, sampledriver.Config{Name: trident}, slowRetry)
	claim, fail := s.holdCreate(s.standardClaim("data"), sampledriver.BeforeEffect, codes.Internal)
	s.Update(claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, tridentImport, "legacy") })
	old := s.addImportedVolume()
	outage := s.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	fail()
	outage.Wait(1)

	s.DeleteAndWait(claim)
	s.waitNonePending()
	outage.Release()
	s.WaitHeld(claim, ledgerv1.ReasonSharedData, old)
	s.wantLeftAlone(old)
}

func TestImportAnnotationThatComesAndGoesDuringACallKeepsTheOldVolume(t *testing.T) {
	s := startScenarioWith(t, sampledriver.Config{Name: trident})
	call := s.Driver.HoldNextCreate(sampledriver.BeforeEffect)
	claim := s.standardClaim("data").Create()
	call.Wait(1)
	s.Update(claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, tridentImport, "legacy") })
	old := s.addImportedVolume()
	s.DeleteAndWait(claim)
	call.Release()
	s.WaitHeld(claim, ledgerv1.ReasonSharedData, old)
	s.wantLeftAlone(old)
}
